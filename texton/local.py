"""One texton matrix for each labelled region, or for each sliding window."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from texcore.errors import InputError
from texcore.photos import ValueRange
from texton.cells import TYPES, cell_types, corners, dense_corners, wholly_inside
from texton.counts import grouped_levels
from texton.planes import Array, as_mask, as_planes, as_tensor, chunks, stacked, to_levels

MAX_COUNTS = 1 << 28
CHUNK = 1 << 19  # pixels


def region_ctm(
    images: Array, labels: Array, group: int = 1, value_range: ValueRange | None = None
) -> tuple[Tensor, Tensor]:
    """The :func:`cctm` of each region. A cell counts only if wholly inside one.

    Args:
        labels: Integers (H, W), shared by all planes. 0 is the background.

    Returns:
        The region numbers in rising order (R,), and int64 counts (..., R, 256 / group, 11).
    """
    x, regions = as_planes(images), as_tensor(labels)
    if regions.is_floating_point() or regions.ndim != 2:
        raise InputError("labels must be integers of shape (H, W)")
    as_mask(regions, x)
    regions = regions.to(x.device)
    bands = regions.split(max(1, CHUNK // max(1, x.shape[-1])))
    numbers = torch.cat([band.long().unique_consecutive() for band in bands]).unique()
    numbers = numbers[numbers != 0]

    def place(rows: slice) -> Tensor:
        a, b, c, d = corners(regions[rows].long())
        whole = (a != 0) & (a == b) & (a == c) & (a == d)
        return torch.where(whole, torch.searchsorted(numbers, a.contiguous()), -1)

    return numbers, _tally(x, place, len(numbers), group, value_range, torch.long)


def window_ctm(
    images: Array,
    window: int,
    stride: int | None = None,
    group: int = 8,
    mask: Array | None = None,
    value_range: ValueRange | None = None,
) -> Tensor:
    """The :func:`cctm` of each sliding window, at a cost that does not grow with the window.

    Args:
        window: Its side in pixels, an even number.
        stride: The even step between windows; ``window`` unless given.
        mask: (H, W), shared by all planes.

    Returns:
        int32 counts (..., rows, columns, 256 / group, 11). Window ``[i, j]`` has its top left
        pixel at ``(i * stride, j * stride)``.
    """
    x = as_planes(images)
    stride = window if stride is None else stride
    if window % 2 or stride % 2 or min(window, stride) < 2 or window > min(x.shape[-2:]):
        raise InputError(
            f"window ({window}) and stride ({stride}) must be even and positive, and the window "
            f"must fit in {tuple(x.shape[-2:])}"
        )
    inside = None if mask is None else as_mask(mask, x[(0,) * (x.ndim - 2)])
    (down, top, bottom), (across, left, right) = (
        _strips(side // 2, window // 2, stride // 2, x.device) for side in x.shape[-2:]
    )
    shape = int(down[-1]) + 1, int(across[-1]) + 1

    def place(rows: slice) -> Tensor:
        blocks = down[rows.start // 2 : rows.stop // 2, None] * shape[1] + across
        return blocks if inside is None else torch.where(wholly_inside(inside[rows]), blocks, -1)

    sums = _tally(x, place, shape[0] * shape[1], group, value_range, torch.int32)
    sums = sums.unflatten(-3, shape)
    for axis, start, end in ((-4, top, bottom), (-3, left, right)):
        strips = sums.unbind(axis)
        for previous, strip in pairwise(strips):  # cumsum is slow along an outer axis
            strip += previous
        sums = sums.index_select(axis, end).sub_(sums.index_select(axis, start))
    return sums


def _strips(cells: int, window: int, stride: int, device: torch.device) -> tuple[Tensor, ...]:
    """Cut an axis wherever a window starts or ends.

    Returns:
        Each cell's strip, counted from 1, and the strips just before each window and at its end.
    """
    starts = torch.arange(0, cells - window + 1, stride, device=device)
    cuts = torch.cat([starts, starts + window]).unique()
    strips = torch.searchsorted(cuts, torch.arange(cells, device=device), right=True)
    return strips, torch.searchsorted(cuts, starts), torch.searchsorted(cuts, starts + window)


def _tally(
    x: Tensor,
    place: Callable[[slice], Tensor],
    places: int,
    group: int,
    value_range: ValueRange | None,
    dtype: torch.dtype,
) -> Tensor:
    """Count textons by place. ``place(rows)`` numbers the cells of those rows, or gives -1."""
    planes, levels = stacked(x), grouped_levels(group)
    total = len(planes) * places * levels * len(TYPES)
    if total > MAX_COUNTS:
        raise InputError(
            f"that takes {total:,} counts, over the limit of {MAX_COUNTS:,}; raise group or "
            "stride, or pass fewer images or regions"
        )
    counts = torch.zeros(total, dtype=dtype, device=x.device)
    for which, rows in chunks(planes.shape, CHUNK):
        types, values = cell_types(dense_corners(to_levels(planes[which, rows], value_range)))
        where = place(rows)
        plane, row, column, _ = found = (types * (where >= 0)[..., None]).nonzero(as_tuple=True)
        keys = ((plane + which.start) * places + where[row, column]) * levels
        keys = (keys + values[found].long() // group) * len(TYPES) + types[found] - 1
        counts.index_add_(0, keys, counts.new_ones(1).expand(len(keys)))
    return counts.view(*x.shape[:-2], places, levels, len(TYPES))
