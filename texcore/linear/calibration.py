"""Turn scores into probabilities, with one temperature."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

NEWTON_STEPS = 40
LEAST_SCALE = 1e-3


def calibrate(
    scores: Tensor, targets: Tensor, weights: Tensor | None = None
) -> tuple[float, float]:
    """Find the factor on held-out ``scores`` whose softmax has the least log loss.

    As in Platt scaling, each of n targets is trusted (n + 1) / (n + 2), so a handful of
    right answers cannot make a model certain.

    Args:
        weights: Of mean one, for each photo.

    Returns:
        The factor, and the mean log loss with it.
    """
    count, classes = scores.shape
    scores = scores.double()
    w = (torch.ones(count) if weights is None else weights).double() / count
    doubt = 1 / (count + 2)
    hits = one_hot(targets, classes).double()
    wanted = ((hits * (1 - doubt) + (1 - hits) * doubt / (classes - 1)) * scores).sum(1)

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
