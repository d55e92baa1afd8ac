"""Class-balanced ridge regression onto one-hot targets, with an unpenalised intercept."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import one_hot

CHUNK = 2048


def balancing_weights(targets: Tensor) -> Tensor:
    """Weights of mean one that give every class present the same total."""
    counts = torch.bincount(targets)
    return len(targets) / (counts > 0).sum() / counts[targets]


def solve(
    x: Tensor, rows: Tensor, targets: Tensor, classes: int, prior: Tensor
) -> tuple[Tensor, Tensor]:
    """Minimise ``Σ_i w_i |x_i W + b − y_i|² + Σ_d |W_d|² / prior_d`` over ``x[rows]``.

    The system solved is the smaller of photos × photos and features × features, so time
    grows linearly once photos outnumber features.

    Returns:
        Weight (classes, features) and bias (classes,).
    """
    y = one_hot(targets[rows], classes).float()
    w = balancing_weights(targets[rows])[:, None]
    x_mean = (
        sum((x[r] * v).sum(0) for r, v in zip(rows.split(CHUNK), w.split(CHUNK), strict=True))
        / w.sum()
    )
    y_mean = (y * w).sum(0) / w.sum()
    y = (y - y_mean) * w.sqrt()
    scale = prior.sqrt()

    def design(part: slice) -> Tensor:
        return (x[rows[part]] - x_mean).mul_(scale).mul_(w[part].sqrt())

    if len(rows) <= x.shape[1]:
        z = design(slice(None))
        coefficients = z.T @ _solve_regularised(z @ z.T, y)
    else:
        gram = torch.zeros(x.shape[1], x.shape[1])
        moments = torch.zeros(x.shape[1], classes)
        for start in range(0, len(rows), CHUNK):
            part = slice(start, start + CHUNK)
            z = design(part)
            gram.addmm_(z.T, z)
            moments.addmm_(z.T, y[part])
        coefficients = _solve_regularised(gram, moments)
    weight = coefficients.T * scale
    return weight, y_mean - weight @ x_mean


def held_out_scores(
    kernel: Tensor, targets: Tensor, classes: int, folds: Sequence[Tensor]
) -> Tensor:
    """What :func:`solve` predicts for each fold when fitted on the rest, from one inversion.

    With ``A`` the inverse of the regularised kernel, the residuals of a left-out set ``f``
    are ``A_ff⁻¹ (A y)_f``. The balancing weights stay those of the whole set.

    Args:
        kernel: ``x diag(prior) xᵀ``. It is overwritten.
        folds: Index tensors. The scores come back in their concatenated order.
    """
    y = one_hot(targets, classes).to(kernel.dtype)
    kernel.diagonal().add_(1 / balancing_weights(targets))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
    pull = inverse.sum(1)
    inverse.addr_(pull, pull, alpha=-1 / float(pull.sum()))  # frees the intercept
    dual = inverse @ y
    return torch.cat([y[f] - torch.linalg.solve(inverse[f[:, None], f], dual[f]) for f in folds])


def _solve_regularised(gram: Tensor, right: Tensor) -> Tensor:
    gram = gram.double()
    gram.diagonal().add_(1)
    return torch.cholesky_solve(right.double(), torch.linalg.cholesky(gram)).float()
