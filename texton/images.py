"""Where the textons are."""

import torch
from torch import Tensor

from texcore.photos import ValueRange
from texton.cells import TYPES, Corners, cell_types, corners
from texton.planes import Array, level_planes


def texton_types(images: Array, value_range: ValueRange | None = None) -> Tensor:
    """Which types each cell holds: bool (..., H // 2, W // 2, 11), with T1 first (Fig. 6b)."""
    types, _ = cell_types(corners(level_planes(images, value_range)))
    numbers = torch.arange(1, len(TYPES) + 1, dtype=torch.uint8, device=types.device)
    return (types[..., :1] == numbers) | (types[..., 1:] == numbers)


def texton_image(images: Array, value_range: ValueRange | None = None) -> Tensor:
    """The planes with every pixel that is in no texton set to zero. The shape is kept."""
    x = level_planes(images, value_range)
    return x * texton_pixels(x, TYPES)


def texton_pixels(x: Tensor, kinds: tuple[str, ...], step: int = 2, whole: bool = False) -> Tensor:
    """Mark the pixels of textons of these kinds or, with ``whole``, all pixels of their cells."""
    types, _ = cell_types(corners(x, step))
    kept = torch.zeros_like(x, dtype=torch.bool)
    for name, pixels in zip(Corners._fields, corners(kept, step), strict=True):
        keeps = [False, *(t in kinds and (whole or name[1] in t) for t in TYPES)]
        pixels |= torch.tensor(keeps, device=x.device)[types.int()].any(-1)
    return kept
