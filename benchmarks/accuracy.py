"""GraphTEN beside the linear probe at the same input, on the same splits.

Usage: python benchmarks/accuracy.py DATA [--only TEXT], where DATA holds fmd, dtd72 and
magnetic_tile. Figures are balanced accuracy in percent, with 95% intervals.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from graphten import GraphTEN
from graphten.benchmark.networks import ROWS, head_variant
from graphten.benchmark.protocols import PROTOCOLS
from graphten.benchmark.running import Result, run_splits
from graphten.benchmark.task import Task
from graphten.names import DEFAULT_BACKBONE
from texcore.data.splits import even_sample
from texcore.describing import describe_stages
from texcore.inference import Runner
from texcore.stacking import stack_stages

FOLDERS = {"fmd": "fmd", "fmd-half": "fmd", "dtd72": "dtd72", "magnetic-tile": "magnetic_tile"}
PROBE, FULL = ROWS[0], ROWS[-1]
SHOTS = (5, 20)


class Setting(NamedTuple):
    """With ``in_depth``, the few-photo rows and the ablation follow."""

    protocol: str
    backbone: str = DEFAULT_BACKBONE
    quality: str = "fast"
    in_depth: bool = False


SETTINGS = (
    Setting("fmd"),
    Setting("fmd-half", in_depth=True),
    Setting("dtd72", in_depth=True),
    Setting("magnetic-tile", in_depth=True),
    Setting("magnetic-tile", quality="best"),
    Setting("fmd", quality="balanced"),
    Setting("fmd", quality="best"),
    Setting("fmd", "resnet50.a1_in1k", "balanced"),
    Setting("fmd", "resnet50.a1_in1k", "best"),
    Setting("fmd", "vit_base_patch14_dinov2.lvd142m"),
)


def with_few_photos(task: Task, shots: int) -> Task:
    """Cut each split's training photos down, taking them from different groups first."""
    splits = []
    for seed, split in enumerate(task.splits):
        rows, size = split.train, shots * len(task.classes)
        kept = even_sample(task.targets[rows], task.groups[rows], size, seed)
        splits.append(split._replace(train=rows[kept]))
    return replace(task, splits=splits)


def gain(task: Task, ours: Result, other: Result) -> str:
    """The paired difference, with its interval from a bootstrap over groups."""
    targets, groups = task.targets[task.tested], task.groups[task.tested]
    better = (ours.answers == targets).double() - (other.answers == targets).double()
    generator = torch.Generator().manual_seed(0)
    draws = torch.empty(1000, int(groups.max()) + 1).exponential_(generator=generator)
    gains = [
        (targets.bincount(w * better) / targets.bincount(w)).nanmean() for w in draws[:, groups]
    ]
    low, high = (100 * torch.stack(gains)).quantile(torch.tensor([0.025, 0.975]).double())
    mean = 100 * (ours.pooled.balanced_accuracy - other.pooled.balanced_accuracy)
    return f"{mean:+.1f} ({low:+.1f} to {high:+.1f})"


def figure(result: Result) -> str:
    low, high = result.pooled.interval
    return f"{100 * result.pooled.balanced_accuracy:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def measure(setting: Setting, data: Path) -> None:
    task = PROTOCOLS[setting.protocol].load(data / FOLDERS[setting.protocol], 0)
    model = GraphTEN(setting.backbone, classes=task.classes, quality=setting.quality)
    runner = Runner(model)
    stages = stack_stages(runner, task.photos, progress=False)
    start = time.perf_counter()
    timed = len(list(runner.run(task.photos[:32], runner.stages)))  # past the feature cache
    backbone_time = (time.perf_counter() - start) / timed

    def run(task: Task, name: str) -> tuple[Result, str]:
        head, outputs = head_variant(model, name)
        inputs: list[Tensor] = [stages[i] for i in outputs]
        result = run_splits(task, head, inputs, progress=False)
        start = time.perf_counter()
        describe_stages(head, inputs, torch.arange(128))
        return result, f"{1000 * (time.perf_counter() - start) / 128:.1f} ms"

    print(f"\n{setting.protocol}, {setting.backbone}, {setting.quality}")
    print(f"Decoding and the backbone take {1000 * backbone_time:.0f} ms a photo")
    print("| Head | Score | Gain on the probe | The head's time |")
    rows = {name: run(task, name) for name in (ROWS if setting.in_depth else (PROBE, FULL))}
    for name, (result, took) in rows.items():
        print(f"| {name} | {figure(result)} | {gain(task, result, rows[PROBE][0])} | {took} |")
    if setting.in_depth:
        print(f"Edges add {gain(task, rows[FULL][0], rows[ROWS[-2]][0])}")
        print("| Photos for a class | Probe | GraphTEN | Gain | Fewer errors |")
        for shots in SHOTS:
            few = with_few_photos(task, shots)
            probe, ours = (run(few, name)[0] for name in (PROBE, FULL))
            fewer = 1 - (1 - ours.pooled.balanced_accuracy) / (1 - probe.pooled.balanced_accuracy)
            cells = figure(probe), figure(ours), gain(few, ours, probe), f"{fewer:.0%}"
            print(f"| {shots} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", help="run the settings whose heading holds this")
    args = parser.parse_args()
    for setting in SETTINGS:
        if args.only in ", ".join(setting[:3]):
            measure(setting, args.data)


if __name__ == "__main__":
    main()
