"""Turn ridge scores into logits whose probabilities mean what they say."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

NEWTON_STEPS = 40
LEAST_SCALE = 1e-3
STRAIGHT = 1e-3
BENDS = (2.0, 4.0, 8.0, 16.0)
BEND_COST = 1.0  # in summed log loss: few photos must not bend the scores on noise


def bent(scores: Tensor, bend: Tensor | float) -> Tensor:
    """Compress large scores, in their order. With many classes they would be overconfident."""
    return torch.asinh(bend * scores) / bend


class Calibration(NamedTuple):
    scale: float = 1.0
    bend: float = STRAIGHT

    @classmethod
    def of(cls, scores: Tensor, targets: Tensor) -> Self:
        """The one with the least log loss on held-out ``scores``."""
        centred, options = scores - scores.mean(1, keepdim=True), []
        for bend in (STRAIGHT, *BENDS):
            scale, loss = calibrate(bent(centred, bend), targets)
            options.append((loss * len(targets) + BEND_COST * (bend in BENDS), cls(scale, bend)))
        return min(options)[1]

    def logits(self, scores: Tensor) -> Tensor:
        return self.scale * bent(scores - scores.mean(1, keepdim=True), self.bend)


def smoothed(targets: Tensor, classes: int) -> Tensor:
    """One-hot rows in which, as in Platt scaling, each of n targets is trusted (n + 1) / (n + 2).

    Thus a handful of right answers cannot make a model certain.
    """
    doubt = 1 / (len(targets) + 2)
    rows = torch.full((len(targets), classes), doubt / (classes - 1))
    return rows.scatter_(1, targets[:, None], 1 - doubt)


def calibrate(
    scores: Tensor, targets: Tensor, weights: Tensor | None = None
) -> tuple[float, float]:
    """Find the factor on held-out ``scores`` whose softmax has the least log loss.

    Args:
        weights: Of mean one, for each photo.

    Returns:
        The factor, and the mean log loss with it.
    """
    count, classes = scores.shape
    scores = scores.double()
    w = (torch.ones(count) if weights is None else weights).double() / count
    wanted = (smoothed(targets, classes) * scores).sum(1)

    scale = 1.0
    for _ in range(NEWTON_STEPS):
        p = (scale * scores).softmax(1)
        mean = (p * scores).sum(1)
        curvature = float(w @ (p * (scores - mean[:, None]).square()).sum(1))
        step = float(w @ (mean - wanted)) / (curvature + 1e-12)
        previous, scale = scale, min(max(scale - step, scale / 3, LEAST_SCALE), scale * 3)
        if abs(scale - previous) < 1e-3 * scale:
            break
    return scale, float(w @ ((scale * scores).logsumexp(1) - scale * wanted))
