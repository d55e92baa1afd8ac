"""Our own texton descriptor, which withstands rotation, lighting and scale.

Around every pixel, at each of six scales, twelve smoothed samples are taken on a ring. They
and the centre are measured from the ring's mean, in units of the local contrast, and
quantised to three levels. Every fourth part of a turn gives a corner of a cell, so a ring holds
three cells, 30° apart. Their textons are counted by the centre's level, their own level, and
their type up to rotation.
"""

import functools
import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d, conv2d, interpolate

from texcore.errors import InputError
from texcore.photos import ValueRange
from texton.counts import ctm
from texton.planes import Array, as_mask, as_planes, stacked, to_levels

ROOT_2 = math.sqrt(2)
SCALES = ((1, ROOT_2), (1, 2), (ROOT_2, 2), (2, 2), (2 * ROOT_2, 2), (4, 2))
"""How much the image is shrunk, and the ring's radius in the shrunk image."""

TURNS = 3
BLUR = 0.35  # of the radius
REACH = 4
STEP = 0.8  # the middle level's width, in units of local contrast
CONTRAST_FLOOR = 0.3  # of the image's mean energy, so that flat areas stay flat
ROTATION_CLASSES = (0, 1, 1, 1, 1, 2, 3, 2, 3, 2, 2)  # four, three, a side, a diagonal
SHAPE = (len(SCALES), 3, 3, 4)
PATTERNS = 3**5
LEAST_SIDE = 2 * REACH + 4
MAX_PIXELS = 1 << 24
CHUNK = 1 << 16


def robust_ctm(
    images: Array, mask: Array | None = None, value_range: ValueRange | None = None
) -> Tensor:
    """Texton frequencies (..., 6, 3, 3, 4): scale, centre's level, texton's level, type class.

    The arguments are those of :func:`ctm`. A mask selects the rings by their centre.
    """
    return frequencies(quadrant_counts(images, mask, value_range).sum(-5))


def frequencies(counts: Tensor) -> Tensor:
    """Make each scale's counts sum to one."""
    return counts / counts.sum((-3, -2, -1), keepdim=True).clamp(min=1e-12)


def quadrant_counts(
    images: Array, mask: Array | None = None, value_range: ValueRange | None = None
) -> Tensor:
    """The counts of each quarter of the image: (..., 4, 6, 3, 3, 4)."""
    return block_counts(images, (2, 2), mask, value_range).flatten(-6, -5)


def block_counts(
    images: Array,
    grid: tuple[int, int],
    mask: Array | None = None,
    value_range: ValueRange | None = None,
    contrast_blocks: int | None = None,
) -> Tensor:
    """The counts of each block of an even grid: (..., rows, columns, 6, 3, 3, 4).

    Args:
        contrast_blocks: Judge what is flat within a square of this many blocks, an odd number,
            and not within the whole image.
    """
    x = as_planes(images)
    pixels = x.shape[-2:].numel()
    if not 0 < pixels <= MAX_PIXELS:
        raise InputError(f"planes must have 1 to {MAX_PIXELS:,} pixels; shrink or tile larger ones")
    planes = stacked(x)
    masks = None if mask is None else stacked(as_mask(mask, x))
    counts = torch.zeros(len(planes), math.prod(grid), *SHAPE, device=x.device)
    step = max(1, CHUNK // pixels)
    with torch.autocast(x.device.type, enabled=False):
        for part in (slice(start, start + step) for start in range(0, len(planes), step)):
            grey = to_levels(planes[part], value_range).float()[:, None]
            grey -= grey.mean((2, 3), keepdim=True)
            inside = None if masks is None else masks[part].bool().float()[:, None]
            for index, scale in enumerate(SCALES):
                counts[part, :, index] = _count_scale(grey, inside, *scale, grid, contrast_blocks)
    return counts.view(*x.shape[:-2], *grid, *SHAPE)


def _count_scale(
    grey: Tensor,
    mask: Tensor | None,
    shrink: float,
    radius: float,
    grid: tuple[int, int],
    contrast_blocks: int | None,
) -> Tensor:
    size = [max(LEAST_SIDE, round(side / shrink)) for side in grey.shape[2:]]
    if size != list(grey.shape[2:]):
        grey = interpolate(grey, size, mode="bicubic", antialias=True)
    samples = conv2d(grey, _ring(radius).to(grey.device))
    energy = samples[:, :-1].square().mean(1, keepdim=True)
    weights = None
    if mask is None:
        typical = energy.mean((2, 3), keepdim=True)
        if side := contrast_blocks:
            blocks = adaptive_avg_pool2d(energy, grid)
            around = avg_pool2d(blocks, side, 1, side // 2, count_include_pad=False)
            typical = interpolate(around, energy.shape[2:], mode="bilinear")
    else:
        weights = interpolate(mask, size, mode="area")[..., REACH:-REACH, REACH:-REACH]
        total = weights.sum((2, 3), keepdim=True).clamp(min=1e-12)
        typical = (energy * weights).sum((2, 3), keepdim=True) / total
    unit = (energy + (CONTRAST_FLOOR * typical + 1e-6)).rsqrt_().div_(STEP)
    levels = samples.mul_(unit).add_(1.5).clamp_(0, 2).floor_()

    count, places = len(levels), math.prod(grid)
    row, column = (
        torch.arange(REACH, side - REACH, device=grey.device) * parts // side
        for side, parts in zip(size, grid, strict=True)
    )
    image = torch.arange(count, device=grey.device)[:, None, None, None]
    keys = (places * image + grid[1] * row[:, None] + column) * 3 + levels[:, -1:]
    for corner in levels[:, :-1].split(TURNS, 1):
        keys = torch.add(corner, keys, alpha=3)
    each = None if weights is None else weights.expand_as(keys).flatten()
    patterns = torch.bincount(keys.int().flatten(), each, count * places * PATTERNS).float()
    return (patterns.view(count, places, 3, -1) @ _textons().to(grey.device)).unflatten(-1, (3, 4))


@functools.cache
def _ring(radius: float) -> Tensor:
    """Kernels for the ring's samples and then the centre, each less the ring's mean."""
    angles = torch.arange(4 * TURNS) * (2 * math.pi / (4 * TURNS))
    ys, xs = (torch.cat([radius * f(angles), torch.zeros(1)]) for f in (torch.sin, torch.cos))
    grid = torch.arange(-REACH, REACH + 1.0)
    distances = (grid[:, None] - ys[:, None, None]) ** 2 + (grid - xs[:, None, None]) ** 2
    kernels = torch.exp(-distances / (2 * (BLUR * radius) ** 2))
    kernels /= kernels.sum((1, 2), keepdim=True)
    return (kernels - kernels[:-1].mean(0))[:, None]


@functools.cache
def _textons() -> Tensor:
    """The textons of each of the 81 three-level cells, by level and rotation class."""
    around = torch.tensor(list(itertools.product(range(3), repeat=4)), dtype=torch.uint8)
    counts = ctm(around[:, [0, 1, 3, 2]].view(-1, 2, 2))[:, :3].float()
    return torch.zeros(81, 3, 4).index_add_(2, torch.tensor(ROTATION_CLASSES), counts).flatten(1)
