"""Choose the ridge penalties, fit, calibrate, and estimate the accuracy of all that."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from texcore.data.splits import assign_folds, even_sample, fold_masks
from texcore.linear import ridge
from texcore.linear.calibration import calibrate

SEARCH_PHOTOS = 1500  # the search is cubic in photos, so it sees no more than this
SEARCH_FOLDS = 20
SEARCH_STEP = 3.0
SEARCH_REACH = 5  # steps either way from the starting weight
LEAST_GAIN = 0.5  # in summed log loss: few photos must not move the weights on noise


class Block(NamedTuple):
    """A run of descriptor columns that shares one penalty.

    Attributes:
        weight: What the search starts from.
        leap: For a block that matters either little or very much, how many steps higher the
            search starts if that does better.
    """

    size: int
    weight: float
    leap: int = 0


def fit_classifier(
    x: Tensor, targets: Tensor, groups: Tensor, blocks: Sequence[Block], seed: int
) -> tuple[Tensor, Tensor]:
    """Fit calibrated logits ``x @ weight.T + bias``. Every class must have a photo."""
    rows, classes = torch.arange(len(x)), int(targets.max()) + 1
    prior, scale = _search(x, rows, targets, groups, blocks, seed)
    if len(x) > _search_size(classes):  # the search's temperature suits fewer photos
        held = assign_folds(targets, groups, 5, seed) == 0
        weight, bias = ridge.solve(x, rows[~held], targets, classes, prior)
        scale, _ = calibrate(x[held] @ weight.T + bias, targets[held])
    weight, bias = ridge.solve(x, rows, targets, classes, prior)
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
    logits = torch.zeros(len(x), int(targets.max()) + 1)
    for held in held_out:
        rows = (~held).nonzero()[:, 0]
        prior, scale = _search(x, rows, targets, groups, blocks, seed)
        weight, bias = ridge.solve(x, rows, targets, logits.shape[1], prior)
        logits[held] = scale * (x[held] @ weight.T + bias)
    return logits


def column_scales(x: Tensor, blocks: Sequence[Block]) -> Tensor:
    """Factors under which each block varies as much as its starting weight."""
    sizes = [block.size for block in blocks]
    sample = x[:: max(1, len(x) // SEARCH_PHOTOS)].float()
    spreads = torch.stack([part.sum() for part in sample.var(0, correction=0).split(sizes)])
    weights = torch.tensor([block.weight for block in blocks]) / spreads.clamp(min=1e-12)
    return weights.sqrt().repeat_interleave(torch.tensor(sizes))


def _search_size(classes: int) -> int:
    return max(SEARCH_PHOTOS, 3 * classes)


def _search(
    x: Tensor, rows: Tensor, targets: Tensor, groups: Tensor, blocks: Sequence[Block], seed: int
) -> tuple[Tensor, float]:
    """Step the blocks' weights, together and then singly, while the held-out log loss falls.

    Folds hold a share of every class. Plain leave-one-out would handicap the left-out
    photo's class, badly so when classes are small.

    Returns:
        The prior variance of each column's coefficient, and the factor that calibrates.
    """
    classes = int(targets[rows].max()) + 1
    rows = rows[even_sample(targets[rows], groups[rows], _search_size(classes), seed)]
    y = targets[rows]
    sizes = torch.tensor([block.size for block in blocks])
    parts = (x[rows] - x[rows].mean(0)).split(sizes.tolist(), 1)
    spreads = torch.stack([part.square().sum(1).mean() for part in parts]).clamp(min=1e-12)
    start = torch.tensor([block.weight for block in blocks]) / spreads

    masks = fold_masks(assign_folds(y, groups[rows], SEARCH_FOLDS, seed))
    folds = [mask.nonzero()[:, 0] for mask in masks]
    if not folds:
        return start.repeat_interleave(sizes), 1.0
    kernels = torch.stack([part @ part.T for part in parts], -1)
    truth = y[torch.cat(folds)]

    def trial(steps: Tensor) -> tuple[float, Tensor]:
        scores = ridge.held_out_scores(kernels @ (start * SEARCH_STEP**steps), y, classes, folds)
        return calibrate(scores, truth, ridge.balancing_weights(truth))[1] * len(truth), scores

    steps = torch.zeros(len(blocks))
    loss, scores = trial(steps)
    if (leaps := torch.tensor([float(block.leap) for block in blocks])).any():
        new_loss, new_scores = trial(leaps)
        if new_loss < loss:
            steps, loss, scores = leaps, new_loss, new_scores
    singly = list(torch.eye(len(blocks))) if len(blocks) > 1 else []
    for direction in [torch.ones(len(blocks)), *singly]:
        for move in (direction, -direction):
            before = loss
            while (steps + move).abs().max() <= SEARCH_REACH:
                new_loss, new_scores = trial(steps + move)
                if new_loss > loss - LEAST_GAIN:
                    break
                steps, loss, scores = steps + move, new_loss, new_scores
            if loss < before:
                break
    return (start * SEARCH_STEP**steps).repeat_interleave(sizes), calibrate(scores, truth)[0]
