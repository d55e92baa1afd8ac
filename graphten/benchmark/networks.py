"""GraphTEN under a protocol: the paper's ablation, and gradient training."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from graphten.benchmark.running import Result, run_splits
from graphten.benchmark.task import Task
from graphten.head import GraphHead
from graphten.model import GraphTEN
from graphten.nn import PrimitiveCorrelation
from graphten.training.closed_form import PARTS
from texcore.messages import tell

ABLATION = {
    name: {part: index < count for index, part in enumerate(PARTS)}
    for count, name in enumerate(("FE", "+CAG", "+MAG", "+PE", "+ second order"))
}
MORE_STAGES = "+ earlier stages"  # the graphs bring them along, so they get a row of their own
CONTROL = "all, without edges"
ROWS = ("FE", MORE_STAGES, "+CAG", "+MAG", "+PE", CONTROL, "+ second order")


class _WithoutEdges(PrimitiveCorrelation):
    """The control: the same weights and work, but a node hears only from its own place."""

    def context_edges(self, fine: Tensor, mask: Tensor | None = None) -> Tensor:
        return super().context_edges(fine, mask)[1].expand(2, -1)

    def multi_stage_edges(self, fine: Tensor, coarse: Tensor, mask: Tensor | None = None) -> Tensor:
        receivers = super().multi_stage_edges(fine, coarse, mask)[1]
        numbers = torch.arange(coarse[:, :1].numel()).view_as(coarse[:, :1]).double()
        above = interpolate(numbers, fine.shape[2:]).long().flatten()
        return torch.stack([above[receivers], receivers])


def head_variant(model: GraphTEN, name: str) -> tuple[GraphHead, list[int]]:
    """The head of one row of the ablation, and which of the backbone's outputs it reads."""
    channels, views = model.head.channels, model.head.views
    parts = ABLATION.get(name, ABLATION["FE"] if name == MORE_STAGES else {})
    count = 1 if name == "FE" else len(channels)
    head = GraphHead(channels[-count:], model.config.head.model_copy(update=parts), views)
    if name == CONTROL and head.correlation:
        head.correlation.__class__ = _WithoutEdges
    outputs = range(len(channels) * views)
    return head.eval(), [i for i in outputs if i % len(channels) >= len(channels) - count]


def ablate(
    task: Task, model: GraphTEN, stages: list[Tensor], classifier: str, seed: int
) -> Iterator[tuple[str, Result]]:
    """Add the parts one by one, on the same splits and the same backbone outputs."""
    for name in ROWS:
        head, outputs = head_variant(model, name)
        yield name, run_splits(task, head, [stages[i] for i in outputs], classifier, seed)


def train_splits(task: Task, out: Path, **settings: Any) -> Result:
    """Train on each split in a folder of its own, which a later call resumes."""
    from graphten.training.runs import train

    dataset = task.dataset()
    options = {key: settings[key] for key in ("device", "precision", "distributed")}
    answers = []
    for split in task.splits:
        tell(f"Split {split.name}")
        model = train(dataset.subset(split.train.tolist()), out / split.name, **settings)
        predictions = model.predict(dataset.subset(split.test.tolist()).paths, **options)
        answers.append(torch.tensor([task.classes.index(p.label) for p in predictions]))
    return Result.of(task, answers)
