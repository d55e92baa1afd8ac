"""Matching within 2 × 2 cells: the core of every descriptor here.

A cell is ``V1 V2 / V3 V4``. Two 3-bit codes say which of its pixels are equal::

    lead = (V1 = V2) + 2 (V1 = V3) + 4 (V1 = V4)
    rest = (V2 = V3) + 2 (V2 = V4) + 4 (V3 = V4)
"""

import itertools
import sys
from typing import NamedTuple

import torch
from torch import Tensor

TYPES = ("1234", "134", "123", "234", "124", "12", "23", "13", "14", "24", "34")
"""The equal pixels of the types T1 to T11."""

LEAD_PAIRS = ("12", "13", "14")
REST_PAIRS = ("23", "24", "34")


class Corners(NamedTuple):
    v1: Tensor
    v2: Tensor
    v3: Tensor
    v4: Tensor


def corners(x: Tensor, step: int = 2) -> Corners:
    """The four pixels of each cell, as views of (..., H, W). At step 1 the cells overlap."""
    height, width = (max(0, side - 1) for side in x.shape[-2:])
    return Corners(
        *(x[..., y : height + y : step, z : width + z : step] for y in (0, 1) for z in (0, 1))
    )


def dense_corners(x: Tensor) -> Corners:
    """``corners(x)`` of uint8 planes, each contiguous, so that later steps run as SIMD.

    Splitting 16-bit words is several times faster than copying every other byte.
    """
    if x.shape[-1] % 2 or x.shape[-2] % 2:
        x = x[..., : x.shape[-2] // 2 * 2, : x.shape[-1] // 2 * 2]
    if not x.numel():
        return corners(x)
    try:
        words = x.view(torch.int16)
    except RuntimeError:  # rows that are strided, or start at odd addresses
        words = x.clone(memory_format=torch.contiguous_format).view(torch.int16)
    pixels = []
    for row in (words[..., ::2, :], words[..., 1::2, :]):
        pair = [row.byte(), (row >> 8).byte()]
        pixels += pair if sys.byteorder == "little" else pair[::-1]
    return Corners(*pixels)


def match(cells: Corners) -> tuple[Tensor, Tensor, Tensor]:
    """The codes ``lead`` and ``rest`` of uint8 cells, and the value that ``rest`` is about."""
    e12, e13, e14, e23, e24, e34 = (
        (a == b).view(torch.uint8) for a, b in itertools.combinations(cells, 2)
    )
    lead = e12.add_(e13, alpha=2).add_(e14, alpha=4)
    rest = e23.add_(e24, alpha=2).add_(e34, alpha=4)
    return lead, rest, (cells.v3 - cells.v2).mul_(e34).add_(cells.v2)


def cell_types(cells: Corners) -> tuple[Tensor, Tensor]:
    """The types (1 to 11, or 0 for none) and the values of each cell's textons.

    Returns:
        Two uint8 tensors (..., 2): the texton that includes V1, and the one that does not.
    """
    lead, rest, value = match(cells)
    types = _TYPE_TABLE.to(lead.device)[lead.add_(rest, alpha=8).int()]
    return types, torch.stack([cells.v1, value], -1)


def wholly_inside(mask: Tensor, step: int = 2) -> Tensor:
    a, b, c, d = corners(mask.bool(), step)
    return a & b & c & d


def code_of(pixels: str, pairs: tuple[str, ...]) -> int:
    """The lead or rest code of a cell in which just these pixels are equal."""
    return sum(1 << bit for bit, pair in enumerate(pairs) if set(pair) <= set(pixels))


def _type_table() -> Tensor:
    table = torch.zeros(64, 2, dtype=torch.uint8)
    for first in ("", *(t for t in TYPES if "1" in t)):
        for second in ("", *(t for t in TYPES if "1" not in t and not set(t) & set(first))):
            rest = code_of(first, REST_PAIRS) | code_of(second, REST_PAIRS)
            numbers = [TYPES.index(t) + 1 if t else 0 for t in (first, second)]
            table[code_of(first, LEAD_PAIRS) + 8 * rest] = torch.tensor(numbers)
    return table


_TYPE_TABLE = _type_table()
