"""Turn scores into probabilities, with one temperature."""

import torch
from torch import Tensor

NEWTON_STEPS = 40
LEAST_SCALE = 1e-3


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
