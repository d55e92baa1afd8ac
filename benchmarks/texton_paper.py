"""Repeat the texton paper's tables, and try the readings that might explain the gaps.

Usage: python benchmarks/texton_paper.py DATA, where DATA holds brodatz30, uiuc25 and outex_tc10.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from graphten.benchmark.classifiers import classify
from graphten.benchmark.protocols import PROTOCOLS
from graphten.benchmark.running import build_model
from graphten.benchmark.task import Task
from texcore.inference import Runner
from texcore.photos import read_photo
from texcore.stacking import stack_stages
from texton.heads import root_frequencies

Plane = NDArray[Any]

FOLDERS = {"brodatz": "brodatz30", "uiuc-tiles": "uiuc25", "outex-tc10": "outex_tc10"}
SPLITS = 5


def normalised(grey: Plane) -> Plane:
    """Mean 128 and deviation 20, as in the official Outex files."""
    scaled: Plane = (grey - grey.mean()) / grey.std() * 20 + 128
    return scaled.round().clip(0, 255).astype(np.uint8)


PIXELS: dict[str, Callable[[Plane], Plane]] = {
    "as stored": lambda grey: grey,
    "normalised": normalised,
    "quantised first": lambda grey: grey // 8 * 8,
    "normalised, quantised first": lambda grey: normalised(grey) // 8 * 8,
}


def scaled(counts: Tensor, train: Tensor, scaling: str) -> Tensor:
    if scaling == "square root":
        return root_frequencies(counts)
    if scaling == "min-max":
        low, high = counts[train].aminmax(dim=0)
        return (counts - low) / (high - low).clamp(min=1e-6)
    return counts


def accuracy(task: Task, counts: Tensor, classifier: str, scaling: str) -> str:
    right = []
    for _, train, test in task.splits[:SPLITS]:
        x = scaled(counts, train, scaling)
        x = x[:, x[train].any(0)]  # columns that are empty in training only cost time
        predicted = classify(classifier, x[train], task.targets[train], x[test], seed=0)
        right.append(predicted == task.targets[test])
    return f"{100 * torch.cat(right).float().mean():.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)
    tasks = {name: PROTOCOLS[name].load(data / folder, 0) for name, folder in FOLDERS.items()}
    planes = {name: [np.array(read_photo(p)) for p in task.photos] for name, task in tasks.items()}

    def row(method: str, pixels: str, *variants: tuple[str, str]) -> None:
        cells = []
        for name, task in tasks.items():
            runner = Runner(build_model(method, task.classes), batch_size=64)
            (counts,) = stack_stages(runner, [PIXELS[pixels](p) for p in planes[name]], False)
            figures = " / ".join(accuracy(task, counts, *variant) for variant in variants)
            cells.append(f"{figures} ({PROTOCOLS[name].published[method]:.1f})")
        print(f"| {method} | {pixels} | {' | '.join(cells)} |", flush=True)

    print(f"Columns: {', '.join(FOLDERS)}. The paper's Liblinear figure is in brackets.")
    print("\nLiblinear / LibSVM / naive Bayes")
    for method in PROTOCOLS["brodatz"].published:
        scaling = "min-max" if method == "tcm" else "square root"
        row(method, "as stored", *((c, scaling) for c in ("liblinear", "libsvm", "naive-bayes")))
    print("\nLiblinear on square roots / min-max scaled counts / raw counts")
    scalings = [("liblinear", scaling) for scaling in ("square root", "min-max", "raw")]
    for method, readings in {"ctm": list(PIXELS)[:2], "cctm8": list(PIXELS)}.items():
        for pixels in readings:
            row(method, pixels, *scalings)


if __name__ == "__main__":
    main()
