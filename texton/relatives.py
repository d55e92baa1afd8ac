"""The texton co-occurrence matrix and the multi-texton histogram, as the CTM paper gives them."""

import torch
from torch import Tensor

from texcore.photos import ValueRange
from texton.cells import TYPES, corners, wholly_inside
from texton.images import texton_pixels
from texton.planes import LEVELS, Array, as_mask, level_planes, stacked

TCM_TYPES = TYPES[:5]
# MTH has T6 to T9 and does not prefer larger sets, so it also fires on any type that holds one.
MTH_TYPES = tuple(t for t in TYPES if any(set(pair) <= set(t) for pair in TYPES[5:9]))
OFFSETS = ((0, 1), (1, 1), (1, 0), (1, -1))


def tcm_image(images: Array, value_range: ValueRange | None = None) -> Tensor:
    """Keep the pixels of T1 to T5 in overlapping cells, and zero the others (Fig. 2g)."""
    x = level_planes(images, value_range)
    return x * texton_pixels(x, TCM_TYPES, step=1)


def tcm(images: Array, mask: Array | None = None, value_range: ValueRange | None = None) -> Tensor:
    """Co-occurrence counts (..., 4, 256, 256) of :func:`tcm_image`.

    The four offsets are one pixel right, down and right, down, and down and left.
    """
    x = tcm_image(images, value_range)
    inside = torch.ones_like(x, dtype=torch.bool) if mask is None else as_mask(mask, x).bool()
    height, width = x.shape[-2:]
    matrices = []
    for down, right in OFFSETS:
        first = ..., slice(0, height - down), slice(max(0, -right), width - max(0, right))
        second = ..., slice(down, height), slice(max(0, right), width - max(0, -right))
        keys = x[first].int() * LEVELS + x[second]
        matrices.append(_histogram(keys, inside[first] & inside[second], LEVELS**2))
    return torch.stack(matrices, -2).unflatten(-1, (LEVELS, LEVELS))


def tcm_features(
    images: Array, mask: Array | None = None, value_range: ValueRange | None = None
) -> Tensor:
    """Energy (Σp²), contrast, entropy (in nats) and homogeneity at each offset: (..., 4, 4)."""
    p = tcm(images, mask, value_range).flatten(-2).float()
    p /= p.sum(-1, keepdim=True).clamp(min=1)
    levels = torch.arange(LEVELS, device=p.device).float()
    gaps = (levels[:, None] - levels).square().flatten()
    energy, entropy = p.square().sum(-1), -torch.xlogy(p, p).sum(-1)
    return torch.stack([energy, p @ gaps, entropy, p @ (1 / (1 + gaps))], -1)


def mth_image(images: Array, value_range: ValueRange | None = None) -> Tensor:
    """Keep whole the cells in which any of T6 to T9 matches, and zero the others (Fig. 4c)."""
    x = level_planes(images, value_range)
    return x * texton_pixels(x, MTH_TYPES, whole=True)


def mth(images: Array, mask: Array | None = None, value_range: ValueRange | None = None) -> Tensor:
    """Count the values of the pixels that :func:`mth_image` keeps: (..., 256)."""
    x = level_planes(images, value_range)
    kept = texton_pixels(x, MTH_TYPES, whole=True)
    if mask is not None:
        inside = wholly_inside(as_mask(mask, x))
        for pixels in corners(kept):
            pixels &= inside
    return _histogram(x.int(), kept, LEVELS)


def _histogram(keys: Tensor, counted: Tensor, bins: int) -> Tensor:
    planes = stacked(keys)
    planes = planes + bins * torch.arange(len(planes), device=keys.device)[:, None, None]
    counts = torch.bincount(planes[stacked(counted)], minlength=len(planes) * bins)
    return counts.view(*keys.shape[:-2], bins)
