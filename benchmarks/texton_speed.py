"""Time the texton descriptors against scikit-image's, in one run.

Usage: python benchmarks/texton_speed.py
"""

import resource
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skimage import data
from skimage.feature import graycomatrix, local_binary_pattern

import texton


def seconds(work: Callable[[], object]) -> float:
    once = timeit.timeit(work, number=1)
    number = max(1, int(0.05 / once))
    return min(timeit.repeat(work, number=number, repeat=5 if once < 0.3 else 2)) / number


def glcm(planes: NDArray[Any], offsets: int) -> None:
    for plane in planes:
        graycomatrix(plane, [1], np.arange(offsets) * np.pi / 4)


def lbp(planes: NDArray[Any]) -> None:
    for plane in planes:
        for radius in (1, 2, 3):
            codes = local_binary_pattern(plane, 8 * radius, radius, "uniform")
            np.bincount(codes.astype(int).ravel())


def main() -> None:
    photos = np.stack([data.brick(), data.grass(), data.gravel()])
    tiles = photos.reshape(3, 4, 128, 4, 128).swapaxes(2, 3).reshape(-1, 128, 128)
    threads = torch.get_num_threads()
    large = np.empty((1, 10_240, 10_240), np.uint8)
    large.reshape(20, 512, 20, 512)[:] = photos[2][:, None]

    texton.ctm(photos)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    texton.ctm(large)
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"Peak memory rises by {extra:.0f} MiB for an image of {large.nbytes / 2**20:.0f} MiB\n")

    print(f"| ctm | Mpx/s | graycomatrix | at four offsets | {threads} threads against one |")
    for name, planes in {
        "One 128 px tile": tiles[:1],
        "One 512 px photo": photos[2:],
        "1,000 tiles": np.resize(tiles, (1000, 128, 128)),
        "100 MP": large,
    }.items():
        torch.set_num_threads(1)
        ours = seconds(partial(texton.ctm, planes))
        one, four = (seconds(partial(glcm, planes, offsets)) / ours for offsets in (1, 4))
        torch.set_num_threads(threads)
        scaling = ours / seconds(partial(texton.ctm, planes))
        speed = planes.size / ours / 1e6
        print(f"| {name} | {speed:.0f} | {one:.1f}x | {four:.1f}x | {scaling:.1f}x |")

    torch.set_num_threads(1)
    model = texton.TextonClassifier(["a", "b"])
    print()
    for name, planes in {"128 px": tiles[:1], "512 px": photos[2:]}.items():
        ratio = seconds(partial(lbp, planes)) / seconds(partial(model.transform, planes[0]))
        print(f"The default descriptor at {name}: {ratio:.1f}x LBP at radii 1, 2 and 3")
    for window in (16, 64, 256):
        took = seconds(partial(texton.window_ctm, large[0, :1024, :1024], window, 8))
        print(f"window_ctm on 1024 px, stride 8, window {window}: {took * 1000:.0f} ms")


if __name__ == "__main__":
    main()
