"""Colour photos as planes of colour numbers."""

import torch
from torch import Tensor

from texcore.errors import InputError
from texcore.photos import ValueRange
from texton.planes import Array, as_tensor, to_levels

BITS = {256: (3, 3, 2), 64: (2, 2, 2)}


def quantize_colors(
    images: Array,
    colors: int = 256,
    channel_axis: int = -1,
    value_range: ValueRange | None = None,
) -> Tensor:
    """Number each RGB pixel by its box in an 8 × 8 × 4 or a 4 × 4 × 4 grid.

    Args:
        colors: 256, as for CTM and TCM, or 64, as for MTH.
        channel_axis: -1 for (..., H, W, 3), or -3 for (..., 3, H, W).

    Returns:
        uint8 planes (..., H, W).
    """
    if colors not in BITS:
        raise InputError(f"colors is {colors}; it must be 256 or 64")
    x = as_tensor(images)
    if x.ndim < 3 or x.shape[channel_axis] != 3:
        raise InputError(
            f"the shape {tuple(x.shape)} has no red, green and blue along axis {channel_axis}; "
            "set channel_axis, and drop any alpha"
        )
    channels = to_levels(x, value_range).unbind(channel_axis)
    number = torch.zeros_like(channels[0], memory_format=torch.contiguous_format)
    for channel, bits in zip(channels, BITS[colors], strict=True):
        number = (number << bits) | (channel >> (8 - bits))
    return number
