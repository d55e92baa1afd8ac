"""The named descriptors, each from one 8-bit photo to a vector."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from texcore.errors import InputError
from texton.colour import quantize_colors
from texton.counts import cctm
from texton.planes import Array
from texton.relatives import mth, tcm_features
from texton.robust import quadrant_counts

MAX_SIDE = 1024  # of the default descriptor, whose rings span 16 pixels at most
GROUPS = {"ctm": 1, "cctm4": 4, "cctm8": 8, "cctm16": 16}


def min_side(method: str) -> int | None:
    """Reduced JPEG decoding changes pixel values, which the paper's methods compare exactly."""
    return 2 * MAX_SIDE if method == "texton" else None


def describe(image: Image.Image, mask: Image.Image | None, method: str) -> Tensor:
    """The photo's counts under ``method``, flattened. For ``tcm``, its 16 statistics."""
    if method == "texton":
        image, mask = _shrunk(image), mask and _shrunk(mask)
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
    **{method: partial(_compact, group=group) for method, group in GROUPS.items()},
    "tcm": lambda image, mask: tcm_features(paper_plane(image), mask),
    "mth": lambda image, mask: mth(paper_plane(image, 64), mask)[:64],
}
