"""Time and peak memory of the commands at ten times the usual size and beyond.

Usage: python benchmarks/scale.py PHOTOS. Small crops of these photos make the data sets, and a
crop's class is its source photo.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from texcore.photos import find_photos, read_photo

FITS = ((5_000, 20), (50_000, 20), (5_000, 500))
SIDE = 48


def write_crops(sources: list[Path], root: Path, count: int, classes: int) -> None:
    rng = random.Random(0)
    for number, path in enumerate(sources[:: len(sources) // classes][:classes]):
        photo, folder = read_photo(path), root / str(number)
        folder.mkdir(parents=True)
        for index in range(count // classes):
            x, y = (rng.randrange(side - SIDE) for side in photo.size)
            photo.crop((x, y, x + SIDE, y + SIDE)).save(folder / f"{index}.jpg")


def measure(name: str, *arguments: object) -> None:
    words, start = [sys.executable, "-m", "graphten", *map(str, arguments)], time.perf_counter()
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    took = f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    print(f"{name}: {'failed' if status else took}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    sources = list(find_photos(parser.parse_args().photos))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["GRAPHTEN_CACHE"] = scratch
        network = "--backbone", "resnet18.a1_in1k", "--image-size", 64
        roots = [Path(scratch, f"{count}-{classes}") for count, classes in FITS]
        for root, (count, classes) in zip(roots, FITS, strict=True):
            write_crops(sources, root, count, classes)
            name = f"fit, {count:,} photos in {classes} classes"
            measure(name, "fit", root, "--out", f"{root}.model", *network)
        model = "--model", f"{roots[0]}.model", "--format", "jsonl"
        measure("predict, 10,000 files", "predict", roots[0], roots[2], *model)
        measure("predict, 100,000 files", "predict", roots[1], roots[1], *model)


if __name__ == "__main__":
    main()
