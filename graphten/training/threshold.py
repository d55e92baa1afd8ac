"""Set the threshold for unfamiliar photos anew, once training has moved the weights."""

from typing import Unpack

import torch

from graphten.model import GraphTEN
from texcore.data import Dataset
from texcore.data.splits import even_sample
from texcore.errors import PhotoError
from texcore.inference import Runner, RunOptions

PHOTOS = 400


def set_threshold(
    model: GraphTEN, train: Dataset, val: Dataset, **options: Unpack[RunOptions]
) -> None:
    """The classes' means come from a sample of ``train``, and the threshold from one of ``val``."""
    size = max(PHOTOS, 5 * len(model.classes))
    train, val = (
        part.subset(even_sample(part.targets(model.classes), part.groups(), size, 0).tolist())
        for part in (train, val)
    )
    both, runner, rows = Dataset([*train, *val]), Runner(model, **options), []
    for row in runner.run(both.photos, runner.descriptors):
        if isinstance(row, PhotoError):
            raise row
        rows.append(row.values)
    x, appearances = map(torch.stack, zip(*rows, strict=True))
    held = torch.arange(len(both)) >= len(train)
    logits = runner.classifier(x.to(runner.runtime.device)).cpu()
    targets = both.targets(model.classes)
    model.familiarity.learn(x, appearances, targets, [held], logits)
