"""Compare the default texton descriptor with LBP on whole photos under new views and light.

Usage: python benchmarks/texton_robustness.py UIUC, a folder of class folders.

Each class's first photo is cut in two. Models are fitted on four random views of the left
half and scored on eight of the right half.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from graphten.benchmark.baselines import ulbp
from graphten.benchmark.running import run_splits
from graphten.benchmark.task import Split, Task
from texcore.data import read_dataset
from texcore.photos import read_photo
from texton import TextonClassifier
from texton.heads import HistogramHead

SMOOTH = v2.InterpolationMode.BILINEAR
TURN = v2.RandomRotation(180, SMOOTH)
CHANGES = {
    "rotation": [TURN],
    "rotation and light": [TURN, v2.ColorJitter(0.5, 0.5)],
    "rotation, scale and tilt": [v2.RandomAffine(180, None, (0.7, 1.6), 25, SMOOTH)],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    first = {s.label: s.path for s in reversed(read_dataset(parser.parse_args().root).samples)}
    halves: list[Image.Image] = []
    for path in first.values():
        left, right = np.hsplit(np.array(read_photo(path).convert("L")), 2)
        halves += [Image.fromarray(left)] * 4 + [Image.fromarray(right)] * 8
    numbers = torch.arange(len(halves))
    split = Split.holding_out("right", numbers % 12 >= 4)

    for name, steps in CHANGES.items():
        torch.manual_seed(0)
        view = v2.Compose([*steps, v2.CenterCrop(144)])
        views = [np.array(view(half)) for half in halves]
        task = Task(views, list(first), numbers // 12, numbers, [split])
        model = TextonClassifier(task.classes)
        ours = torch.stack([model.transform(v) for v in views])
        lbp = torch.tensor(np.array([np.hstack([ulbp(v, r) for r in (1, 2, 3)]) for v in views]))
        figures = [
            run_splits(task, head, [x.float()]).pooled.accuracy
            for head, x in ((model.head, ours), (HistogramHead(lbp.shape[1]), lbp))
        ]
        print("{}: texton {:.1%}, LBP at radii 1, 2 and 3 {:.1%}".format(name, *figures))


if __name__ == "__main__":
    main()
