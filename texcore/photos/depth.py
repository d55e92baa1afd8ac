"""Which values of a deep (more than 8-bit, or float) photo mean black and white."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, field_validator

from texcore.errors import InputError

ValueRange = tuple[float, float]

SENSOR_BITS = (8, 10, 12, 14, 16)
FLOAT_OVERSHOOT = 0.25  # resampling and sharpening push float pixels past their nominal range
CHUNK_VALUES = 1 << 20


class Extent(NamedTuple):
    """The lowest and highest value of one deep photo."""

    floating: bool
    low: float
    high: float

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> Self:
        low, high = float(pixels.min()), float(pixels.max())
        if not math.isfinite(high - low):
            raise InputError("holds NaN or infinite values; replace them first")
        return cls(pixels.dtype.kind == "f", low, high)


class Depth(BaseModel):
    """The ranges of a data set's deep photos. 8-bit photos are never rescaled.

    Attributes:
        integers: Black and white for integer photos; None takes them from each photo.
        floats: The same for float photos.
        given: The user set the range, so values outside it are meant to be clipped.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    integers: ValueRange | None = None
    floats: ValueRange | None = None
    given: bool = False

    @field_validator("integers", "floats")
    @classmethod
    def _ordered(cls, value: ValueRange | None) -> ValueRange | None:
        return value and _checked(value)

    @classmethod
    def fixed(cls, value_range: ValueRange) -> Self:
        value_range = _checked(value_range)
        return cls(integers=value_range, floats=value_range, given=True)

    @classmethod
    def covering(cls, extents: Iterable[Extent]) -> Self:
        """The smallest customary ranges that hold all of ``extents``."""
        seen = list(extents)
        return cls(
            integers=_customary([e for e in seen if not e.floating]),
            floats=_customary([e for e in seen if e.floating]),
        )

    def to_bytes(self, pixels: NDArray[Any]) -> NDArray[np.uint8]:
        """Map deep pixels onto 0..255."""
        extent = Extent.of(pixels)
        stored = self.floats if extent.floating else self.integers
        low, high = stored or _customary([extent]) or (0, 1)
        margin = FLOAT_OVERSHOOT * (high - low)
        out = np.empty(pixels.shape, np.uint8)
        outside = 0
        rows = max(1, CHUNK_VALUES // pixels[0].size)
        for top in range(0, len(pixels), rows):
            part = pixels[top : top + rows].astype(np.float64)
            outside += int(np.count_nonzero((part < low - margin) | (part > high + margin)))
            out[top : top + rows] = ((part - low) * (255 / (high - low))).round().clip(0, 255)
        if not self.given and outside > pixels.size / 100:
            raise InputError(
                f"its values ({extent.low:g} to {extent.high:g}) lie outside the model's range "
                f"({low:g} to {high:g}); give this photo's with value_range= or --value-range"
            )
        return out


def _checked(value_range: ValueRange) -> ValueRange:
    low, high = value_range
    if not 0 < high - low < math.inf:
        raise InputError(f"the value range {low:g} to {high:g} must be finite and rising")
    return float(low), float(high)


def _customary(extents: list[Extent]) -> ValueRange | None:
    if not extents:
        return None
    low, high = min(e.low for e in extents), max(e.high for e in extents)
    floating = extents[0].floating
    slack = FLOAT_OVERSHOOT if floating else 0
    for white in [1] * floating + [2**bits - 1 for bits in SENSOR_BITS]:
        if low >= -slack * min(white, high) and high <= white * (1 + slack):
            return 0, white
    return low, max(high, low + 1) if high == low else high
