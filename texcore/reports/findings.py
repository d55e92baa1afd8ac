"""What there is to say about a model's answers: confusions, mistakes and doubtful labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from texcore.data import Dataset, Sample
from texcore.linear import Block, column_scales
from texcore.scores import Scores

MATRIX_CLASSES = 50
CANDIDATES = 500
NEIGHBOURS = 5
DOUBT = 0.1
CHUNK = 2048


class Answers(NamedTuple):
    """The tensors have a row for each photo; ``scored`` marks those that count."""

    title: str
    scores: Scores
    dataset: Dataset
    descriptors: Tensor
    scored: Tensor
    probabilities: Tensor
    unfamiliar: float | None = None


class Mistake(NamedTuple):
    """A wrong answer.

    Attributes:
        similar: The most similar photo of the predicted class, if there is one.
        doubtful: Whether the label is the likelier to be wrong: the model gives it under 10%,
            and most of the nearest photos from other groups have the predicted class.
    """

    photo: Sample
    predicted: str
    probability: float
    similar: Sample | None
    doubtful: bool


class ClassResult(NamedTuple):
    name: str
    photos: int
    recall: float
    precision: float | None
    taken_for: str | None


def confusion(answers: Answers, classes: Sequence[str]) -> Tensor:
    """Counts, with the true class down and the predicted one across."""
    pairs = answers.dataset.targets(classes) * len(classes) + answers.probabilities.argmax(1)
    return pairs[answers.scored].bincount(minlength=len(classes) ** 2).view(len(classes), -1)


def most_confused(counts: Tensor) -> list[int]:
    """The classes that the matrix shows, in their own order."""
    wrong = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    return sorted(wrong.argsort(descending=True, stable=True)[:MATRIX_CLASSES].tolist())


def class_results(counts: Tensor, classes: Sequence[str]) -> list[ClassResult]:
    """The worst recall first."""
    most, rivals = counts.clone().fill_diagonal_(0).max(1)
    columns = counts.diagonal(), counts.sum(1), counts.sum(0), most, rivals
    results = [
        ClassResult(
            name,
            photos,
            right / photos,
            right / named if named else None,
            classes[rival] if n else None,
        )
        for name, (right, photos, named, n, rival) in zip(
            classes, torch.stack(columns, 1).tolist(), strict=True
        )
        if photos
    ]
    return sorted(results, key=lambda result: result.recall)


def mistakes(answers: Answers, classes: Sequence[str], blocks: Sequence[Block]) -> list[Mistake]:
    """Up to 500 wrong answers, the surest first, but those of a group already shown last."""
    x, samples = answers.descriptors, answers.dataset.samples
    targets, groups = answers.dataset.targets(classes), answers.dataset.groups()
    stated, predicted = answers.probabilities.max(1)
    wrong = (answers.scored & (predicted != targets)).nonzero()[:, 0]
    wrong = wrong[stated[wrong].argsort(descending=True, stable=True)]
    repeats = torch.ones(len(wrong), dtype=torch.bool)
    repeats[np.unique(groups[wrong].numpy(), return_index=True)[1]] = False
    wrong = wrong[repeats.argsort(stable=True)[:CANDIDATES]]
    scales = column_scales(x, blocks)
    distances = torch.cat([torch.cdist(x[wrong] * scales, p * scales) for p in x.split(CHUNK)], 1)

    found = []
    for index, row in zip(wrong.tolist(), distances, strict=True):
        of_predicted, strangers = targets == predicted[index], groups != groups[index]
        similar = samples[int(row.where(of_predicted, torch.inf).argmin())]
        count = min(NEIGHBOURS, int((of_predicted & strangers).sum()))
        votes = of_predicted[row.where(strangers, torch.inf).topk(count, largest=False).indices]
        unlikely = answers.probabilities[index, targets[index]] < DOUBT
        found.append(
            Mistake(
                samples[index],
                classes[int(predicted[index])],
                float(stated[index]),
                similar if of_predicted.any() else None,
                bool(unlikely and votes.sum() > count / 2),
            )
        )
    return found
