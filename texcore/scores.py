"""Accuracy, and how far it can be trusted."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from torch import Tensor

RESAMPLES = 1000
BINS = 10
Z_95 = 1.959964


class ClassScore(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    photos: int
    recall: float


class Scores(BaseModel):
    """All are fractions.

    Attributes:
        balanced_accuracy: The mean recall of the classes that have photos.
        interval: The 95% interval of ``balanced_accuracy``.
        calibration_error: The mean gap between the stated probability and how often it is
            right, over ten equal bins.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    accuracy: float
    balanced_accuracy: float
    interval: tuple[float, float]
    photos: int
    per_class: dict[str, ClassScore]
    calibration_error: float | None = None

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"balanced accuracy {self.balanced_accuracy:.1%} (95% interval {low:.1%} to "
            f"{high:.1%}), accuracy {self.accuracy:.1%}, on {self.photos} photos"
        )


def score(predicted: Tensor, targets: Tensor, groups: Tensor, classes: Sequence[str]) -> Scores:
    """Score predicted class indices against the true ones."""
    right = (predicted == targets).numpy().astype(np.float64)
    present, labels, counts = np.unique(targets.numpy(), return_inverse=True, return_counts=True)
    recalls = np.bincount(labels, right) / counts
    group_numbers = np.unique(groups.numpy(), return_inverse=True)[1]
    return Scores(
        accuracy=right.mean(),
        balanced_accuracy=recalls.mean(),
        interval=_interval(right, labels, group_numbers, recalls.mean()),
        photos=len(right),
        per_class={
            classes[c]: ClassScore(photos=int(count), recall=recall)
            for c, count, recall in zip(present, counts, recalls, strict=True)
        },
    )


def score_probabilities(
    probabilities: Tensor, targets: Tensor, groups: Tensor, classes: Sequence[str]
) -> Scores:
    """:func:`score`, with the calibration error."""
    error = sum(b.photos * abs(b.stated - b.right) for b in reliability(probabilities, targets))
    scores = score(probabilities.argmax(1), targets, groups, classes)
    return scores.model_copy(update={"calibration_error": error / len(targets)})


class Bin(NamedTuple):
    """Answers of like probability: its mean, and the share of them that is right."""

    stated: float
    right: float
    photos: int


def reliability(probabilities: Tensor, targets: Tensor) -> list[Bin]:
    stated, predicted = probabilities.max(1)
    right, bins = (predicted == targets).float(), (stated * BINS).long().clamp(max=BINS - 1)
    members = (bins == number for number in bins.unique())
    return [Bin(float(stated[m].mean()), float(right[m].mean()), int(m.sum())) for m in members]


def _interval(
    right: NDArray[np.float64], labels: NDArray[np.intp], groups: NDArray[np.intp], mean: float
) -> tuple[float, float]:
    """The wider, at each end, of a bootstrap over groups and Wilson's interval.

    The bootstrap sees errors that cluster in a small class or a large group, but collapses
    to a point when few photos are all right. Wilson's interval, on the effective number of
    groups, does the opposite.
    """
    rng = np.random.default_rng(0)
    resampled = []
    for _ in range(RESAMPLES):
        w = rng.exponential(size=groups.max() + 1)[groups]
        resampled.append(np.mean(np.bincount(labels, w * right) / np.bincount(labels, w)))
    low, high = np.quantile(resampled, [0.025, 0.975])

    counts = np.bincount(labels)
    shares = np.bincount(groups, 1 / counts[labels] / len(counts))
    z2_n = Z_95**2 * np.square(shares).sum()
    centre = (mean + z2_n / 2) / (1 + z2_n)
    half = math.sqrt(z2_n * mean * (1 - mean) + z2_n**2 / 4) / (1 + z2_n)
    return max(0.0, min(low, centre - half)), min(1.0, max(high, centre + half))
