"""Choose a ridge penalty for each block of the descriptor."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from texcore.data.splits import assign_folds, even_sample, fold_masks
from texcore.linear import ridge
from texcore.linear.calibration import Calibration, calibrate, smoothed

PHOTOS = 1500  # the search is cubic in photos, so it sees no more than this
SHARED_KERNELS_UP_TO = 2000
FOLDS = 20
STEP = 3.0
REACH = 5  # steps either way from the starting weight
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


class Trial(NamedTuple):
    """``slopes`` gives the loss's derivative by the logarithm of each block's weight."""

    steps: Tensor
    loss: float
    scores: Tensor
    slopes: Callable[[], Tensor]


class Search:
    """Steps the blocks' weights, together and then singly, while the held-out log loss falls.

    Folds hold a share of every class. Plain leave-one-out would handicap the left-out
    photo's class, badly so when classes are small.
    """

    def __init__(
        self, x: Tensor, targets: Tensor, groups: Tensor, blocks: Sequence[Block], seed: int
    ) -> None:
        self.x, self.targets, self.groups, self.blocks, self.seed = x, targets, groups, blocks, seed
        self.classes = int(targets.max()) + 1
        self.size = max(PHOTOS, 3 * self.classes)

    def __call__(self, rows: Tensor) -> tuple[Tensor, Calibration]:
        """Each column's prior variance, and the calibration, from these rows alone."""
        rows = rows[even_sample(self.targets[rows], self.groups[rows], self.size, self.seed)]
        y, kernels = self.targets[rows], self._kernels(rows)
        spreads = kernels.diagonal(dim1=1, dim2=2).mean(1) - kernels.mean((1, 2))
        start = torch.tensor([block.weight for block in self.blocks]) / spreads.clamp(min=1e-8)
        sizes = torch.tensor([block.size for block in self.blocks])
        masks = fold_masks(assign_folds(y, self.groups[rows], FOLDS, self.seed))
        folds = [mask.nonzero()[:, 0] for mask in masks]
        if not folds:
            return start.repeat_interleave(sizes), Calibration()
        truth = y[torch.cat(folds)]
        balance = ridge.balancing_weights(truth)

        def trial(steps: Tensor) -> Trial:
            weights = start * STEP**steps
            held_out = ridge.HeldOut(torch.tensordot(weights, kernels, 1), y, self.classes, folds)
            scale, loss = calibrate(held_out.scores, truth, balance)

            def slopes() -> Tensor:
                errors = (scale * held_out.scores).softmax(1) - smoothed(truth, self.classes)
                by_kernel = held_out.kernel_gradient(scale * balance[:, None] * errors)
                return weights * (kernels.flatten(1) @ by_kernel.flatten())

            return Trial(steps, loss * len(truth), held_out.scores, cache(slopes))

        best = _descend(trial, torch.tensor([float(block.leap) for block in self.blocks]))
        return (start * STEP**best.steps).repeat_interleave(sizes), Calibration.of(
            best.scores, truth
        )

    def _kernels(self, rows: Tensor) -> Tensor:
        """(blocks, N, N). With few photos, every search takes its part of the same ones."""
        if len(self.x) > SHARED_KERNELS_UP_TO:
            return self._products(self.x[rows])
        return self._all_kernels.flatten(1)[:, rows[:, None] * len(self.x) + rows]

    @cached_property
    def _all_kernels(self) -> Tensor:
        return self._products(self.x)

    def _products(self, x: Tensor) -> Tensor:
        # The intercept is free, so the centre changes nothing but the rounding.
        parts = (x - x.float().mean(0)).split([block.size for block in self.blocks], 1)
        return torch.stack([part @ part.T for part in parts])


def _descend(trial: Callable[[Tensor], Trial], leaps: Tensor) -> Trial:
    starts = [torch.zeros_like(leaps), *([leaps] if leaps.any() else [])]
    best = min(map(trial, starts), key=lambda start: start.loss)
    singly = list(torch.eye(len(leaps))) if len(leaps) > 1 else []
    for direction in [torch.ones_like(leaps), *singly]:
        move = -direction * (best.slopes() @ direction).sign()
        # Gains diminish, so a step that is not worth it even at the present slope is not tried.
        while (best.steps + move).abs().max() <= REACH and (
            -(STEP - 1) * (best.slopes() @ move) > LEAST_GAIN
        ):
            new = trial(best.steps + move)
            if new.loss > best.loss - LEAST_GAIN:
                break
            best = new
    return best
