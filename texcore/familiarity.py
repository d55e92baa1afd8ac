"""Whether a photo is like those that a model learnt from."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

FLAGGED = 0.05  # of new, ordinary photos
FLAGGED_BY_APPEARANCE = 0.02  # of those; each such photo costs the score some of its order
DISTANCE_WEIGHT = 0.7
CHUNK = 2048
AXES = 64
SHRINKAGE = 0.1


class Familiarity(nn.Module):
    """Two tests, either of which makes a photo unfamiliar.

    One catches a new class among like photos: no class scores high, and no class's mean is near.
    The other catches another kind of photo altogether, by its ``Head.appearance``.

    Args:
        columns: Of the descriptor, in which the distance to a class is measured.

    Shapes:
        Descriptors (B, D), appearances (B, A) and logits (B, C) → (B,), above zero if unfamiliar.
    """

    centres: Tensor
    weights: Tensor
    thresholds: Tensor

    def __init__(self, columns: slice, appearance: int, classes: int) -> None:
        super().__init__()
        self.columns = columns
        self.register_buffer("centres", torch.zeros(classes, columns.stop - columns.start))
        self.register_buffer("weights", torch.zeros(2))
        self.register_buffer("thresholds", torch.zeros(2))
        self.looks = Mahalanobis(appearance) if appearance else None

    @property
    def is_set(self) -> bool:
        return bool(self.weights.any())

    def forget(self) -> None:
        self.weights.zero_()

    def forward(self, descriptors: Tensor, appearances: Tensor, logits: Tensor) -> Tensor:
        score = self._signs(descriptors, logits) @ self.weights - self.thresholds[0]
        if self.looks is None:
            return score
        oddity = self.looks(appearances) - self.thresholds[1]
        return score.where(oddity <= 0, score.maximum(oddity))

    def learn(
        self,
        x: Tensor,
        appearances: Tensor,
        targets: Tensor,
        held_out: Sequence[Tensor],
        logits: Tensor,
    ) -> None:
        """Set the thresholds on photos that neither the classifier nor the tests have seen.

        Args:
            held_out: Masks over the rows of ``x``.
            logits: For each masked row, from a classifier that never saw it.
        """
        device = self.thresholds.device
        self.cpu()
        signs, oddities = [], []
        for held in held_out:
            self._describe(x, appearances, targets, ~held)
            for rows in held.nonzero()[:, 0].split(CHUNK):
                signs.append(self._signs(x[rows].float(), logits[rows]))
                oddities += [self.looks(appearances[rows])] if self.looks else []
        self._describe(x, appearances, targets, torch.ones(len(x), dtype=torch.bool))
        deviations = torch.cat(signs).std(0, correction=0) + 1e-4
        self.weights = torch.tensor([1, DISTANCE_WEIGHT]) / deviations
        share = FLAGGED - FLAGGED_BY_APPEARANCE * bool(oddities)
        self.thresholds[0] = _threshold(torch.cat(signs) @ self.weights, share, margin=1)
        if oddities:
            self.thresholds[1] = _threshold(torch.cat(oddities), FLAGGED_BY_APPEARANCE, margin=0.3)
        self.to(device)

    def _describe(self, x: Tensor, appearances: Tensor, targets: Tensor, used: Tensor) -> None:
        sums = torch.zeros(self.centres.shape)
        for rows in used.nonzero()[:, 0].split(CHUNK):
            sums.index_add_(0, targets[rows], x[rows, self.columns].float())
        counts = targets[used].bincount(minlength=len(sums)).clamp(min=1)
        self.centres = sums / counts[:, None]
        if self.looks:
            self.looks.learn(appearances[used])

    def _signs(self, descriptors: Tensor, logits: Tensor) -> Tensor:
        distances = torch.cdist(descriptors[:, self.columns], self.centres).amin(1).square()
        return torch.stack([logits.mean(1) - logits.amax(1), distances], 1)


class Mahalanobis(nn.Module):
    """The log of a squared distance that discounts the 64 main ways in which some rows vary."""

    mean: Tensor
    scale: Tensor
    axes: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.zeros(features))
        self.register_buffer("axes", torch.zeros(features, AXES))

    def forward(self, x: Tensor) -> Tensor:
        z = (x - self.mean) * self.scale
        return (z.square().sum(1) - (z @ self.axes).square().sum(1)).clamp(min=1e-3).log()

    def learn(self, x: Tensor) -> None:
        deviation, self.mean = torch.std_mean(x, 0, correction=0)
        self.scale = 1 / (deviation + 0.05 * deviation.mean() + 1e-4)
        z = (x - self.mean) * self.scale
        variances, axes = torch.linalg.eigh((z.T @ z).double() / len(z))
        floor = SHRINKAGE + variances[:-AXES].mean().nan_to_num()
        discounts = (1 - floor / (variances[-AXES:] + SHRINKAGE)).clamp(min=0).sqrt()
        self.axes = pad(axes[:, -AXES:] * discounts, (0, AXES - len(discounts))).float()


def _threshold(scores: Tensor, share: float, margin: float) -> Tensor:
    """The conformal quantile. Too few scores for it get a margin beyond their highest."""
    rank = math.ceil((len(scores) + 1) * (1 - share))
    return scores.kthvalue(rank).values if rank <= len(scores) else scores.max() + margin
