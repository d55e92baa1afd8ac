"""Fit and calibrate the classifier, and estimate the accuracy of all that."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from texcore.data.splits import assign_folds
from texcore.linear import ridge, search
from texcore.linear.calibration import calibrate
from texcore.linear.search import Block, Search


def fit_classifier(
    x: Tensor, targets: Tensor, groups: Tensor, blocks: Sequence[Block], seed: int
) -> tuple[Tensor, Tensor]:
    """Fit calibrated logits ``x @ weight.T + bias``. Every class must have a photo."""
    rows, choose = torch.arange(len(x)), Search(x, targets, groups, blocks, seed)
    prior, scale = choose(rows)
    if len(x) > choose.size:  # the search's temperature suits fewer photos
        held = assign_folds(targets, groups, 5, seed) == 0
        if held.any():
            solved = ridge.solve(x, rows[~held], targets, choose.classes, prior)
            scale, _ = calibrate(ridge.apply(x, rows[held], *solved), targets[held])
    weight, bias = ridge.solve(x, rows, targets, choose.classes, prior)
    return weight * scale, bias * scale


def cross_validate(
    x: Tensor,
    targets: Tensor,
    groups: Tensor,
    blocks: Sequence[Block],
    held_out: Iterable[Tensor],
    seed: int,
) -> Tensor:
    """Logits for the photos of each mask in ``held_out``, from the labels of the others alone.

    The penalties and the temperature are searched anew for each. Photos in no mask get zeros.
    """
    rows, choose = torch.arange(len(x)), Search(x, targets, groups, blocks, seed)
    logits = torch.zeros(len(x), choose.classes)
    for held in held_out:
        prior, scale = choose(rows[~held])
        solved = ridge.solve(x, rows[~held], targets, choose.classes, prior)
        logits[held] = scale * ridge.apply(x, rows[held], *solved)
    return logits


def column_scales(x: Tensor, blocks: Sequence[Block]) -> Tensor:
    """Factors under which each block varies as much as its starting weight."""
    sizes = [block.size for block in blocks]
    sample = x[:: max(1, len(x) // search.PHOTOS)].float()
    spreads = torch.stack([part.sum() for part in sample.var(0, correction=0).split(sizes)])
    weights = torch.tensor([block.weight for block in blocks]) / spreads.clamp(min=1e-12)
    return weights.sqrt().repeat_interleave(torch.tensor(sizes))
