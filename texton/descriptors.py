"""The named descriptors, each from one 8-bit photo to a vector."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from texcore.errors import InputError
from texcore.photos import Depth, Masked, Photo, read_masked
from texton.colour import quantize_colors
from texton.counts import cctm
from texton.planes import Array
from texton.relatives import mth, tcm_features
from texton.robust import quadrant_counts

MAX_SIDE = 1024  # of the default descriptor, whose rings span 16 pixels at most


def describe(photo: Photo | Masked, method: str, depth: Depth) -> Tensor:
    """The photo's counts under ``method``, flattened. For ``tcm``, its 16 statistics."""
    if method == "texton":
        image, mask = read_masked(photo, depth, 2 * MAX_SIDE)
        image, mask = _shrunk(image), mask and _shrunk(mask)
    else:  # reduced JPEG decoding changes pixel values, which the paper's methods compare exactly
        image, mask = read_masked(photo, depth)
    inside = None if mask is None else np.array(mask) > 127
    return DESCRIPTORS[method](image, inside).flatten().float()


def check_method(method: str) -> None:
    if method not in DESCRIPTORS:
        raise InputError(f"unknown method {method!r}; use one of {', '.join(DESCRIPTORS)}")


def paper_plane(image: Image.Image, colors: int = 256) -> Tensor:
    """Grey levels for a grey photo, however it is stored, and colour numbers for any other."""
    pixels = torch.from_numpy(np.array(image))
    if pixels.ndim == 3:
        red, green, blue = pixels.unbind(2)
        if not (torch.equal(red, green) and torch.equal(red, blue)):
            return quantize_colors(pixels, colors)
        pixels = red
    return pixels if colors == 256 else pixels // (256 // colors)


def _shrunk(image: Image.Image) -> Image.Image:
    shrink = max(1, max(image.size) / MAX_SIDE)
    width, height = (max(1, round(side / shrink)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)


def _compact(image: Image.Image, mask: Array | None, group: int) -> Tensor:
    return cctm(paper_plane(image), group, mask)


def _default(image: Image.Image, mask: Array | None) -> Tensor:
    """The quadrants' robust counts, then the plain CTM."""
    robust = quadrant_counts(np.array(image.convert("L")), mask)
    return torch.cat([robust.flatten(), _compact(image, mask, 1).flatten()])


DESCRIPTORS: dict[str, Callable[[Image.Image, Array | None], Tensor]] = {
    "texton": _default,
    "ctm": partial(_compact, group=1),
    "cctm4": partial(_compact, group=4),
    "cctm8": partial(_compact, group=8),
    "cctm16": partial(_compact, group=16),
    "tcm": lambda image, mask: tcm_features(paper_plane(image), mask),
    "mth": lambda image, mask: mth(paper_plane(image, 64), mask)[:64],
}
