"""Which material is where: cut a photo into tiles, and blend their windows' logits."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from texcore.errors import InputError
from texcore.inference import Runner
from texcore.photos import Photo, read_photo
from texcore.pictures import draw_map, preview

CELL = 16  # pixels of the scaled photo
MARGIN = 2  # cells at a tile's edge that see too little around them to count
OVERLAP = 8  # cells
MAX_PIXELS = 250_000_000
MAX_VALUES = 1 << 28
BAND = 1 << 22


class Tiling(NamedTuple):
    """A model's default factor on a photo's size, and the side of its tiles after that."""

    scale: float
    side: int


@dataclass(frozen=True)
class MaterialMap:
    """The materials of one photo.

    Attributes:
        probabilities: (classes, rows, columns), on an even grid over the whole photo.
        size: The upright photo's width and height.
    """

    classes: list[str]
    probabilities: NDArray[np.float32] = field(repr=False)
    size: tuple[int, int]
    preview: Image.Image = field(repr=False)

    @cached_property
    def labels(self) -> NDArray[Any]:
        """(height, width): each pixel's index in ``classes``."""
        return self.labels_at(*self.size)

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each material's share of the area, the largest first."""
        labels = self._preview_labels
        shares = np.bincount(labels.ravel(), minlength=len(self.classes)) / labels.size
        return {self.classes[i]: float(shares[i]) for i in np.argsort(-shares, kind="stable")}

    def labels_at(self, width: int, height: int) -> NDArray[Any]:
        """The likeliest class of the interpolated probabilities, at any size."""
        present = np.unique(self.probabilities.argmax(0))
        planes = [Image.fromarray(self.probabilities[index]) for index in present]
        labels = np.empty((height, width), np.min_scalar_type(len(self.classes)))
        (columns, rows), step = planes[0].size, max(1, BAND // (width * len(planes)))
        for top in range(0, height, step):
            band = labels[top : top + step]
            box = 0, top * rows / height, columns, (top + len(band)) * rows / height
            enlarged = [p.resize(band.shape[::-1], Image.Resampling.BILINEAR, box) for p in planes]
            band[:] = present[np.argmax([np.asarray(plane) for plane in enlarged], 0)]
        return labels

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the photo with the materials laid over it, and a legend."""
        shares = [(self.classes.index(n), n, share) for n, share in self.shares.items() if share]
        draw_map(self.preview, self._preview_labels, shares, Path(path), overwrite)

    @cached_property
    def _preview_labels(self) -> NDArray[Any]:
        return self.labels_at(*self.preview.size)


@torch.no_grad()
def map_materials(runner: Runner, photo: Photo, size: int | None) -> MaterialMap:
    model, image = runner.model, read_photo(photo, runner.depth)
    if size is not None and size < 2 * CELL:
        raise InputError(f"size is {size}; it must be at least {2 * CELL}")
    scale, side = model.tiling(min(image.size))
    scale = scale if size is None else size / min(image.size)
    width, height = (max(2 * CELL, round(length * scale)) for length in image.size)
    rows, columns = round(height / CELL), round(width / CELL)
    if width * height > MAX_PIXELS or rows * columns * len(model.classes) > MAX_VALUES:
        raise InputError(f"a map of {width} × {height} px is too large; lower --size, or crop")

    logits, total = torch.zeros(len(model.classes), rows, columns), torch.zeros(rows, columns)
    x_step, y_step = image.width / width, image.height / height
    for (top, bottom, down), (left, right, across) in product(
        _cuts(height, side), _cuts(width, side)
    ):
        box = left * x_step, top * y_step, right * x_step, bottom * y_step
        box = *box[:2], min(box[2], image.width), min(box[3], image.height)
        tile = image.resize((right - left, bottom - top), Image.Resampling.BICUBIC, box, 3)
        weights = _feather(len(down))[:, None] * _feather(len(across))
        found = interpolate(model.window_logits(runner, tile)[None], weights.shape, mode="bilinear")
        place = slice(down.start, down.stop), slice(across.start, across.stop)
        logits[:, *place] += weights * found[0].cpu()
        total[place] += weights
    probabilities = logits.div_(total).softmax(0).numpy()
    return MaterialMap(model.classes, probabilities, image.size, preview(image))


def _cuts(length: int, side: int) -> list[tuple[int, int, range]]:
    """Evenly spread tiles along one axis: first pixel, last pixel plus one, and cells."""
    cells, span = round(length / CELL), round(side / CELL)
    if cells <= span:
        return [(0, length, range(cells))]
    steps = math.ceil((cells - span) / (span - min(OVERLAP, span // 2)))
    firsts = [round(i * (cells - span) / steps) for i in range(steps + 1)]
    starts = [round(first * (length - side) / (cells - span)) for first in firsts]
    return [(s, s + side, range(f, f + span)) for s, f in zip(starts, firsts, strict=True)]


def _feather(cells: int) -> Tensor:
    """Next to nothing in the margin, then rising, so that tiles fade into one another."""
    inward = torch.minimum(torch.arange(cells), torch.arange(cells).flip(0))
    return (inward + 1.0 - MARGIN).clamp(1e-3, OVERLAP)
