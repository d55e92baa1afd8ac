"""Accept arrays of grey planes, and refuse those whose meaning would have to be guessed."""

import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from texcore.errors import InputError
from texcore.photos import Depth, ValueRange

Array: TypeAlias = Tensor | NDArray[Any]

LEVELS = 256


def as_tensor(array: Array) -> Tensor:
    """Shares the array's memory where torch can."""
    if isinstance(array, Tensor):
        return array.detach()
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise InputError(f"expected an array of numbers, not of {array.dtype}")
    if not array.dtype.isnative or min(array.strides, default=0) < 0:
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore"):  # about writing to it, which we never do
        return torch.from_numpy(array)


def as_planes(images: Array) -> Tensor:
    x = as_tensor(images)
    if x.ndim < 2:
        raise InputError(f"expected planes of shape (..., H, W), not {tuple(x.shape)}")
    if x.ndim > 2 and x.shape[-1] in (1, 3, 4) and min(x.shape[-3:-1]) > 4:
        raise InputError(
            f"the shape {tuple(x.shape)} ends in colour channels; pass planes (..., H, W): "
            "quantize_colors(images), a grey image, or np.moveaxis(images, -1, -3)"
        )
    return x


def to_levels(x: Tensor, value_range: ValueRange | None) -> Tensor:
    """Divide ``value_range`` into 256 equal levels. 8-bit values need no range."""
    if value_range is None:
        if x.dtype == torch.uint8:
            return x
        if x.dtype not in (torch.bool, torch.int32, torch.int64):
            raise InputError(
                f"{str(x.dtype).removeprefix('torch.')} pixels need a range; pass "
                "value_range=(black, white), such as (0, 1), (0, 4095) or (0, 65535)"
            )
        value_range = 0, LEVELS - 1
    low, high = Depth.fixed(value_range).floats or value_range
    wide = x.double()
    if x.numel() and not (wide.min() >= low and wide.max() <= high):
        raise InputError(
            f"pixels from {wide.min():g} to {wide.max():g} lie outside {low:g} to {high:g}; "
            "pass a value_range that holds them, or clip them"
        )
    span = high - low + (not x.is_floating_point())
    return (wide - low).mul_(LEVELS).div_(span).clamp_(max=LEVELS - 1).to(torch.uint8)


def level_planes(images: Array, value_range: ValueRange | None) -> Tensor:
    return to_levels(as_planes(images), value_range)


def as_mask(mask: Array, x: Tensor) -> Tensor:
    """``mask`` on the device and in the shape of ``x``. Non-zero is inside."""
    inside = as_tensor(mask).to(x.device)
    leading = zip(reversed(inside.shape[:-2]), reversed(x.shape[:-2]), strict=False)
    fits = inside.ndim <= x.ndim and inside.shape[-2:] == x.shape[-2:]
    if not fits or any(ours not in (1, theirs) for ours, theirs in leading):
        raise InputError(f"a mask of shape {tuple(inside.shape)} does not fit {tuple(x.shape)}")
    return inside.expand(x.shape)


def stacked(x: Tensor) -> Tensor:
    """(..., H, W) → (N, H, W), even if it is empty."""
    return x.reshape(x.shape[:-2].numel(), *x.shape[-2:])


def chunks(shape: torch.Size, pixels: int) -> Iterator[tuple[slice, slice]]:
    """Cut (N, H, W) into whole planes or even bands of rows, of about ``pixels`` each."""
    count, height, width = shape
    planes = max(1, pixels // max(1, height * width))
    rows = max(2, (pixels // max(1, width) + 1) // 2 * 2)
    for first in range(0, count, planes):
        for top in range(0, height, rows):
            yield slice(first, min(first + planes, count)), slice(top, top + rows)
