"""The complete texton matrix, and its compact form."""

import threading

import torch
from torch import Tensor

from texcore.errors import InputError
from texcore.parallel import serial_workers
from texcore.photos import ValueRange
from texton.cells import (
    LEAD_PAIRS,
    REST_PAIRS,
    TYPES,
    code_of,
    dense_corners,
    match,
    wholly_inside,
)
from texton.planes import LEVELS, Array, as_mask, as_planes, chunks, stacked, to_levels

CPU_CHUNK = 1 << 21  # pixels: few enough for the cache, enough for threads to share the GIL
ACCELERATOR_CHUNK = 1 << 26
BINS = 16 * LEVELS  # (lead or rest) × code × value
PLANE_COST = 8 * BINS  # a plane's int64 histogram takes as much cache as this many pixels

# A type that includes V1 is read off the lead code. The rest code counts any other type
# together with the type that has V1 as well, which is then subtracted. No cell has the rest
# code 3, so its row stands for zero.
_ADDED = torch.tensor(
    [code_of(t, LEAD_PAIRS) if "1" in t else 8 + code_of(t, REST_PAIRS) for t in TYPES]
)
_SUBTRACTED = torch.tensor([8 + 3 if "1" in t else code_of("1" + t, LEAD_PAIRS) for t in TYPES])


def ctm(images: Array, mask: Array | None = None, value_range: ValueRange | None = None) -> Tensor:
    """Count each texton type at each grey level, over non-overlapping 2 × 2 cells.

    The largest set of equal pixels in a cell decides its type, and two pairs both count.

    Args:
        images: Planes (..., H, W), a tensor or an array. An odd last row or column is dropped.
        mask: Of the same shape, or one for all planes. A cell counts if wholly inside.
        value_range: Black and white, for pixels that are not 8-bit.

    Returns:
        int64 counts (..., 256, 11), on the device of ``images``. Column 0 is T1.
    """
    x = as_planes(images)
    planes = stacked(x)
    inside = None if mask is None else stacked(as_mask(mask, x))
    count, height, width = planes.shape
    size = CPU_CHUNK if x.is_cpu else ACCELERATOR_CHUNK
    if planes.numel() <= size and count * PLANE_COST <= size:
        counts = _count(to_levels(planes, value_range), inside).contiguous()
        return counts.view(*x.shape[:-2], LEVELS, len(TYPES))

    threads = torch.get_num_threads() if x.is_cpu else 1
    share = max(size // 4, planes.numel() // (8 * threads))  # bounds the memory of many threads
    parts = list(chunks(planes.shape, min(size, share, size * height * width // PLANE_COST)))
    banded = not height or any(rows.start for _, rows in parts)
    allocate = torch.zeros if banded else torch.empty
    counts = allocate(count, LEVELS, len(TYPES), dtype=torch.long, device=x.device)
    lock = threading.Lock()

    @torch.inference_mode()
    def add(part: tuple[slice, slice]) -> None:
        mask = None if inside is None else inside[part]
        found = _count(to_levels(planes[part], value_range), mask)
        if banded:
            with lock:
                counts[part[0]].add_(found)
        else:
            counts[part[0]] = found

    if threads > 1:
        with serial_workers(threads) as pool:  # torch's own bincount is serial
            list(pool.map(add, parts))
    else:
        list(map(add, parts))
    return counts.view(*x.shape[:-2], LEVELS, len(TYPES))


def cctm(
    images: Array, group: int = 8, mask: Array | None = None, value_range: ValueRange | None = None
) -> Tensor:
    """:func:`ctm` with every ``group`` consecutive levels summed: (..., 256 / group, 11).

    Pixels are matched at full precision, and grouped afterwards.
    """
    rows = grouped_levels(group)
    return ctm(images, mask, value_range).unflatten(-2, (rows, group)).sum(-2)


def grouped_levels(group: int) -> int:
    if group < 1 or LEVELS % group:
        raise InputError(f"group is {group}; it must divide 256, as 4, 8 and 16 do")
    return LEVELS // group


def _count(planes: Tensor, mask: Tensor | None) -> Tensor:
    count = len(planes)
    cells = dense_corners(planes)
    lead, rest, value = match(cells)
    if mask is not None:
        inside = wholly_inside(mask).view(torch.uint8)
        lead, rest = lead * inside, rest * inside
    dtype = torch.int16 if count * BINS < 1 << 15 else torch.int32
    halves = []
    for code, level in ((lead, cells.v1), (rest, value)):
        keys = level.to(dtype).add_(code.to(dtype), alpha=LEVELS)
        if count > 1:
            offsets = torch.arange(0, count * BINS // 2, BINS // 2, dtype=dtype, device=keys.device)
            keys += offsets[:, None, None]
        halves.append(
            torch.bincount(keys.flatten(), minlength=count * BINS // 2).view(count, 8, LEVELS)
        )
    bins = torch.cat(halves, 1)
    added = bins.index_select(1, _ADDED.to(bins.device))
    return added.sub_(bins.index_select(1, _SUBTRACTED.to(bins.device))).mT
