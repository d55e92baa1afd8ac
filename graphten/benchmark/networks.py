"""GraphTEN under a protocol: the paper's ablation, and gradient training."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from graphten.benchmark.running import Result, run_splits
from graphten.benchmark.task import Task
from graphten.head import GraphHead
from graphten.model import GraphTEN
from graphten.training.closed_form import PARTS
from texcore.data import Dataset, Sample
from texcore.errors import InputError
from texcore.messages import tell

ABLATION = {
    name: {part: index < count for index, part in enumerate(PARTS)}
    for count, name in enumerate(("FE", "+CAG", "+MAG", "+PE"))
}


def ablate(
    task: Task, model: GraphTEN, stages: list[Tensor], classifier: str, seed: int
) -> Iterator[tuple[str, Result]]:
    """Add the parts one by one, on the same splits and the same backbone outputs.

    The graphs bring a second stage with them, so a row with that stage alone comes first.
    """
    rows = [("FE", ABLATION["FE"], 1), ("+ second stage", ABLATION["FE"], len(stages))]
    rows += [(name, parts, len(stages)) for name, parts in ABLATION.items() if name != "FE"]
    for name, parts, count in rows:
        head = GraphHead(model.head.channels[-count:], model.config.head.model_copy(update=parts))
        yield name, run_splits(task, head.eval(), stages[-count:], classifier, seed)


def train_splits(task: Task, out: Path, **settings: Any) -> Result:
    """Train on each split in a folder of its own, which a later call resumes."""
    from graphten.training.runs import train

    paths = [photo for photo in task.photos if isinstance(photo, Path)]
    if not paths:
        raise InputError("a recipe needs a protocol of whole photos; drop --recipe")
    rows = zip(paths, task.targets.tolist(), task.groups.tolist(), strict=True)
    dataset = Dataset(
        Sample(path, task.classes[target], str(group)) for path, target, group in rows
    )
    options = {key: settings[key] for key in ("device", "precision", "distributed")}
    answers = []
    for split in task.splits:
        tell(f"Split {split.name}")
        model = train(dataset.subset(split.train.tolist()), out / split.name, **settings)
        predictions = model.predict([paths[i] for i in split.test.tolist()], **options)
        answers.append(torch.tensor([task.classes.index(p.label) for p in predictions]))
    return Result.of(task, answers)
