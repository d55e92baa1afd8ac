"""Fit and calibrate the classifier, and estimate the accuracy of all that."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from texcore.data.splits import assign_folds
from texcore.linear import ridge, search
from texcore.linear.calibration import STRAIGHT, Calibration, bent
from texcore.linear.search import Block, Search


class Solution(NamedTuple):
    """Of the ridge regression."""

    weight: Tensor
    bias: Tensor
    calibration: Calibration

    def logits(self, x: Tensor) -> Tensor:
        return self.calibration.logits(x @ self.weight.T + self.bias)


class LinearClassifier(nn.Linear):
    """A linear layer whose large outputs are :func:`bent`, which changes no label."""

    bend: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes)
        self.register_buffer("bend", torch.tensor(STRAIGHT))

    def forward(self, input: Tensor) -> Tensor:
        return bent(super().forward(input), self.bend)

    def set(self, solution: Solution) -> None:
        weight, bias, (scale, bend) = solution
        centred = {
            "weight": scale * (weight - weight.mean(0)),
            "bias": scale * (bias - bias.mean()),
        }
        self.load_state_dict(centred | {"bend": torch.tensor(bend / scale)})


def fit_classifier(
    x: Tensor, targets: Tensor, groups: Tensor, blocks: Sequence[Block], seed: int
) -> Solution:
    """Every class must have a photo."""
    rows, choose = torch.arange(len(x)), Search(x, targets, groups, blocks, seed)
    prior, calibration = choose(rows)
    if len(x) > choose.size:  # the search's calibration suits fewer photos
        held = assign_folds(targets, groups, 5, seed) == 0
        if held.any():
            solved = ridge.solve(x, rows[~held], targets, choose.classes, prior)
            calibration = Calibration.of(ridge.apply(x, rows[held], *solved), targets[held])
    return Solution(*ridge.solve(x, rows, targets, choose.classes, prior), calibration)


def cross_validate(
    x: Tensor,
    targets: Tensor,
    groups: Tensor,
    blocks: Sequence[Block],
    held_out: Iterable[Tensor],
    seed: int,
) -> tuple[Tensor, Tensor]:
    """Scores and logits for the photos of each mask in ``held_out``, from the others' labels.

    The penalties and the calibration are searched anew for each. Photos in no mask get zeros.
    """
    rows, choose = torch.arange(len(x)), Search(x, targets, groups, blocks, seed)
    scores, logits = torch.zeros(2, len(x), choose.classes)
    for held in held_out:
        prior, calibration = choose(rows[~held])
        solved = ridge.solve(x, rows[~held], targets, choose.classes, prior)
        scores[held] = ridge.apply(x, rows[held], *solved)
        logits[held] = calibration.logits(scores[held])
    return scores, logits


def column_scales(x: Tensor, blocks: Sequence[Block]) -> Tensor:
    """Factors under which each block varies as much as its starting weight."""
    sizes = [block.size for block in blocks]
    sample = x[:: max(1, len(x) // search.PHOTOS)].float()
    spreads = torch.stack([part.sum() for part in sample.var(0, correction=0).split(sizes)])
    weights = torch.tensor([block.weight for block in blocks]) / spreads.clamp(min=1e-12)
    return weights.sqrt().repeat_interleave(torch.tensor(sizes))
