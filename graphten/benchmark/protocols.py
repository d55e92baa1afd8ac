"""Every protocol by name, with the figures that the papers publish for it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphten.benchmark import tiles
from graphten.benchmark.outex import outex
from graphten.benchmark.task import Task


class Protocol(NamedTuple):
    """``published`` is accuracy in percent, by method; the texton paper's is with Liblinear."""

    load: Callable[[Path, int], Task]
    default_method: str
    published: dict[str, float]


def _texton(load: Callable[[Path, int], Task], *figures: float) -> Protocol:
    methods = ("ulbp", "ltp", "clbp", "tcm", "mth", "ctm", "cctm4", "cctm8", "cctm16")
    return Protocol(load, "texton", dict(zip(methods, figures, strict=True)))


# The texton paper's Tables 2 to 4. For TC12, the mean of its two lights in Table 3.
PROTOCOLS = {
    "brodatz": _texton(tiles.brodatz, 40.28, 57.5, 85.23, 86.57, 87.25, 91.56, 95.37, 96.54, 90.72),
    "uiuc-tiles": _texton(
        tiles.uiuc_tiles, 54.65, 67.16, 87.64, 85.7, 87.83, 91.18, 94.28, 95.72, 90.56
    ),
    "outex-tc10": _texton(
        partial(outex, "tc10"), 84.87, 94.14, 96.56, 94.22, 93.56, 96.1, 96.9, 97.8, 95.2
    ),
    "outex-tc12": _texton(
        partial(outex, "tc12"), 64.61, 74.92, 91.3, 91.67, 90.84, 90.76, 95.25, 96.65, 90.31
    ),
}
