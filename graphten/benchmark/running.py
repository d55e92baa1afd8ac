"""Score a method on every split of a task."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphten.benchmark.task import Split, Task
from graphten.names import BASELINE_METHODS, TEXTON_METHODS
from texcore.describing import describe_stages
from texcore.linear import fit_classifier
from texcore.messages import track
from texcore.model import Head, PhotoClassifier
from texcore.scores import Scores, score


@dataclass(frozen=True)
class Result:
    """``pooled`` scores all splits' ``answers`` together; its interval counts a photo once."""

    splits: dict[str, Scores]
    pooled: Scores
    answers: Tensor

    @classmethod
    def of(cls, task: Task, answers: Sequence[Tensor]) -> "Result":
        def scored(predicted: Tensor, rows: Tensor) -> Scores:
            return score(predicted, task.targets[rows], task.groups[rows], task.classes)

        joined = torch.cat(list(answers))
        return cls(
            {s.name: scored(a, s.test) for s, a in zip(task.splits, answers, strict=True)},
            scored(joined, task.tested),
            joined,
        )

    def summary(self) -> dict[str, Any]:
        """Means over the splits, and the deviation and interval of balanced accuracy."""
        balanced = [scores.balanced_accuracy for scores in self.splits.values()]
        return {
            "accuracy": statistics.mean(scores.accuracy for scores in self.splits.values()),
            "balanced_accuracy": statistics.mean(balanced),
            "deviation": statistics.stdev(balanced) if len(balanced) > 1 else None,
            "interval": self.pooled.interval,
            "splits": dict(zip(self.splits, balanced, strict=True)),
        }


def build_model(method: str, classes: Sequence[str], **network: Any) -> PhotoClassifier:
    """An unfitted model. Each family is imported only when it is asked for."""
    if method in TEXTON_METHODS:
        from texton import TextonClassifier

        return TextonClassifier(classes, method)
    if method in BASELINE_METHODS:
        from graphten.benchmark.baselines import BaselineClassifier

        return BaselineClassifier(classes, method)
    from graphten.training.closed_form import unfitted

    return unfitted(classes, method, **network)


def run_splits(
    task: Task,
    head: Head,
    stages: Sequence[Tensor],
    classifier: str = "ridge",
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Fit the head and the classifier anew on each split's training photos alone.

    Args:
        stages: The backbone's outputs for all of the task's photos.
    """
    splits = track(task.splits, "Fitting", len(task.splits), show=progress, unit="split")
    return Result.of(task, [_answer(task, s, head, stages, classifier, seed) for s in splits])


def _answer(
    task: Task, split: Split, head: Head, stages: Sequence[Tensor], classifier: str, seed: int
) -> Tensor:
    order = torch.randperm(len(split.train), generator=torch.Generator().manual_seed(seed))
    sample = split.train[order[: head.adapt_photos]]
    head.adapt([stage[sample] for stage in stages], seed)
    train, test = (describe_stages(head, stages, rows) for rows in (split.train, split.test))
    targets = task.targets[split.train]
    if classifier != "ridge":
        from graphten.benchmark.classifiers import classify

        return classify(classifier, train, targets, test, seed)
    solution = fit_classifier(train, targets, task.groups[split.train], head.blocks, seed)
    return solution.logits(test).argmax(1)
