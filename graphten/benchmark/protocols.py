"""Every protocol by name, with the figures that the papers publish for it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphten.benchmark import materials, tiles
from graphten.benchmark.downloads import Archive, download
from graphten.benchmark.outex import outex
from graphten.benchmark.task import Task
from texcore import distributed
from texcore.errors import InputError
from texcore.messages import is_main_process


class Protocol(NamedTuple):
    """``published`` is accuracy in percent, by method or by row of the ablation."""

    load: Callable[[Path, int], Task]
    default_method: str
    published: dict[str, float]
    archive: Archive | None = None


FMD = Archive(
    "https://people.csail.mit.edu/celiu/CVPR2010/FMD/FMD.zip",
    "sha256",
    "254475ddb37bf0fe1383ff9ea61eb71042db33af1f9a9aa8747391a72135b8f8",
)
DTD = Archive(
    "https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
    "md5",
    "fff73e5086ae6bdbea199a49dfb8a4c1",
)
KTH = Archive(
    "https://www.csc.kth.se/cvap/databases/kth-tips/kth-tips2-b_col_200x200.tar",
    "md5",
    "00470a104a57f5a5be22cc8a0f234c4e",
)
MINC = Archive(
    "http://opensurfaces.cs.cornell.edu/static/minc/minc-2500.tar.gz",
    "sha1",
    "bcccbb3b1ab396ef540f024a5ba23eff54f7fe31",
)


def _network(
    load: Callable[[Path, int], Task], *figures: float, archive: Archive | None = None
) -> Protocol:
    """``figures`` are the whole network's, then those of Table III's rows with parts left out."""
    published = dict(zip(("graphten", "FE", "+CAG", "+MAG"), figures, strict=False))
    return Protocol(load, "graphten", published, archive)


def _texton(load: Callable[[Path, int], Task], *figures: float) -> Protocol:
    methods = ("ulbp", "ltp", "clbp", "tcm", "mth", "ctm", "cctm4", "cctm8", "cctm16")
    return Protocol(load, "texton", dict(zip(methods, figures, strict=True)))


PROTOCOLS = {
    # The GraphTEN paper's Tables I and III. It does not say how it splits FMD or KTH-TIPS2-b.
    "fmd": _network(materials.fmd, 87.7, 77.9, 84.8, 86.1, archive=FMD),
    "fmd-half": _network(materials.fmd_half, 87.7, 77.9, 84.8, 86.1, archive=FMD),
    "dtd": _network(materials.dtd, 79.1, 65.4, 74.5, 77.8, archive=DTD),
    "dtd72": _network(materials.dtd72),
    "minc2500": _network(materials.minc2500, 85.2, 70.2, 82.7, 84.5, archive=MINC),
    "kth-tips2b": _network(partial(materials.kth_tips2b, 1), 87.4, archive=KTH),
    "kth-tips2b-3v1": _network(partial(materials.kth_tips2b, 3), 87.4, archive=KTH),
    "gtos": _network(materials.gtos, 86.8),
    "gtos-mobile": _network(materials.gtos_mobile),
    "fabrics": _network(materials.fabrics, 80.7, 63.2, 75.8, 77.9),
    "magnetic-tile": _network(materials.magnetic_tile),
    # The texton paper's Tables 2 to 4, with Liblinear. For TC12, the mean of its two lights.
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


def load_task(name: str, root: Path, fetch: bool = False, seed: int = 0) -> Task:
    protocol = PROTOCOLS[name]
    if fetch:
        if protocol.archive is None:
            raise InputError(f"{name} has no public address; put it in --root yourself")
        if is_main_process():
            download(protocol.archive, root)
        distributed.gather(None)
    return protocol.load(root, seed)
