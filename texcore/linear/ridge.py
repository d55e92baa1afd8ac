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
    labels = targets[rows]
    w = balancing_weights(labels)[:, None]
    x_mean = (
        sum((x[r] * v).sum(0) for r, v in zip(rows.split(CHUNK), w.split(CHUNK), strict=True))
        / w.sum()
    )
    y_mean = labels.bincount(w[:, 0], classes) / w.sum()
    scale = prior.sqrt()

    def design(part: slice) -> tuple[Tensor, Tensor]:
        z, y = (x[rows[part]] - x_mean).mul_(scale), one_hot(labels[part], classes) - y_mean
        return z.mul_(w[part].sqrt()), y.mul_(w[part].sqrt())

    if len(rows) <= x.shape[1]:
        z, y = design(slice(None))
        coefficients = z.T @ _solve_regularised(z @ z.T, y)
    else:
        gram = torch.zeros(x.shape[1], x.shape[1])
        moments = torch.zeros(x.shape[1], classes)
        for start in range(0, len(rows), CHUNK):
            z, y = design(slice(start, start + CHUNK))
            gram.addmm_(z.T, z)
            moments.addmm_(z.T, y)
        coefficients = _solve_regularised(gram, moments)
    weight = coefficients.T * scale
    return weight, y_mean - weight @ x_mean


def apply(x: Tensor, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.cat([x[part].float() @ weight.T + bias for part in rows.split(CHUNK)])


class HeldOut:
    """What :func:`solve` predicts for each fold when fitted on the rest, from one inversion.

    With ``A`` the inverse of the regularised kernel, the residuals of a left-out set ``f``
    are ``A_ff⁻¹ (A y)_f``. The balancing weights stay those of the whole set.

    Args:
        kernel: ``x diag(prior) xᵀ``. It is overwritten.
        folds: Index tensors. The ``scores`` are in their concatenated order.
    """

    def __init__(self, kernel: Tensor, targets: Tensor, classes: int, folds: Sequence[Tensor]):
        self.y, self.folds = one_hot(targets, classes).to(kernel.dtype), folds
        kernel.diagonal().add_(1 / balancing_weights(targets))
        self.inverse = torch.cholesky_inverse(torch.linalg.cholesky(kernel))
        pull = self.inverse.sum(1)
        self.inverse.addr_(pull, pull, alpha=-1 / float(pull.sum()))  # frees the intercept
        dual = self.inverse @ self.y
        self.residuals = [self._within(fold, dual[fold]) for fold in folds]
        self.scores = self.y[torch.cat(list(folds))] - torch.cat(self.residuals)

    def kernel_gradient(self, by_scores: Tensor) -> Tensor:
        """Turn a loss's gradient by the scores into that by the kernel, as ``dA = −A dK A``."""
        left = torch.zeros_like(self.inverse)
        parts = by_scores.split([len(fold) for fold in self.folds])
        dual = self.y.T @ self.inverse
        for fold, residuals, part in zip(self.folds, self.residuals, parts, strict=True):
            left[fold] = self._within(fold, part) @ (dual - residuals.T @ self.inverse[fold])
        return self.inverse @ left

    def _within(self, fold: Tensor, right: Tensor) -> Tensor:
        return torch.linalg.solve(self.inverse[fold[:, None], fold], right)


def _solve_regularised(gram: Tensor, right: Tensor) -> Tensor:
    factor = gram.double().mT  # LAPACK's layout, in which it is factorised without a copy
    factor.diagonal().add_(1)
    torch.linalg.cholesky(factor, out=factor)
    half = torch.linalg.solve_triangular(factor, right.double(), upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True).float()
