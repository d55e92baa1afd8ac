"""From texton counts to descriptors that suit a linear classifier."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from texcore.linear import Block
from texcore.model import Head
from texton import robust

ROBUST_FEATURES = math.prod(robust.SHAPE)
LANDMARKS = 512
SHRINKAGE = 0.3
SCALE_TOLERANCE = 0.3
PLAIN_SHARE = 0.05
"""Plain counts help under steady light. A fit cannot see whether the light will change, so
their share is fixed, and small enough for the robust part to outvote them."""


def root_frequencies(counts: Tensor) -> Tensor:
    return (counts / counts.sum(-1, keepdim=True).clamp(min=1)).sqrt()


class HistogramHead(Head):
    """Square-rooted frequencies, between which distances are Hellinger's."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.blocks = [Block(size, 3.0)]

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        return root_frequencies(stages[0])

    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        """There is nothing to set."""


class StatisticsHead(Head):
    """Standardised logarithms, for positive statistics of unlike sizes."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.blocks = [Block(size, 30.0)]
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        return (stages[0].log1p() - self.mean) / self.deviation

    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        deviation, self.mean = torch.std_mean(stages[0].log1p(), 0, correction=0)
        self.deviation = deviation + 1e-6


class RobustHead(Head):
    """A Laplacian kernel on the robust frequencies, beside a small share of plain CTM.

    Distances discount the ways in which one texture varies: between the quarters of a photo,
    and from one scale to the next. The kernel is made linear by Nyström's method, on the
    descriptors of up to 512 training photos.
    """

    adapt_photos = LANDMARKS
    whitening: Tensor
    landmarks: Tensor
    embedding: Tensor
    plain_scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.blocks = [Block(LANDMARKS + 1 + size - 4 * ROBUST_FEATURES, 20.0)]
        self.register_buffer("whitening", torch.eye(ROBUST_FEATURES))
        self.register_buffer("landmarks", torch.zeros(LANDMARKS, ROBUST_FEATURES))
        self.register_buffer("embedding", torch.zeros(LANDMARKS, LANDMARKS))
        self.register_buffer("plain_scale", torch.ones(()))

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        quadrants, plain = split_counts(stages[0])
        points = _roots(quadrants.sum(1)).flatten(1) @ self.whitening
        embedded = _kernel(points, self.landmarks) @ self.embedding
        # What the landmarks miss. Without it, a photo unlike them all would lie in their midst.
        missed = (1 - embedded.square().sum(1, keepdim=True)).clamp(min=1e-4).sqrt()
        return torch.cat([embedded, missed, plain * self.plain_scale], 1)

    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        quadrants, plain = split_counts(stages[0])
        whole = _roots(quadrants.sum(1))
        filled = quadrants.sum((3, 4, 5)).amin(2) > 0  # a mask can leave a quarter empty
        within = (_roots(quadrants) - whole[:, None])[filled].flatten(1)
        across_scales = torch.gradient(whole, dim=1)[0].flatten(1)
        nuisance = _unit_covariance(within) + SCALE_TOLERANCE * _unit_covariance(across_scales)
        variances, axes = torch.linalg.eigh(nuisance)
        whitening = axes * (variances + SHRINKAGE / ROBUST_FEATURES).rsqrt()
        self.whitening.copy_(whitening / (2 * _spread(whole.flatten(1) @ whitening)))

        points = whole.flatten(1) @ self.whitening
        strengths, directions = torch.linalg.eigh(_kernel(points, points).double())
        self.landmarks.zero_()[: len(points)] = points
        self.embedding.zero_()[: len(points), : len(points)] = (
            directions * (strengths + 1e-4).rsqrt()
        )
        self.plain_scale = math.sqrt(PLAIN_SHARE) / _spread(plain)


def split_counts(counts: Tensor) -> tuple[Tensor, Tensor]:
    quadrants = counts[:, : 4 * ROBUST_FEATURES].unflatten(1, (4, *robust.SHAPE))
    return quadrants, root_frequencies(counts[:, 4 * ROBUST_FEATURES :])


def _roots(counts: Tensor) -> Tensor:
    return robust.frequencies(counts).sqrt()


def _kernel(points: Tensor, landmarks: Tensor) -> Tensor:
    return torch.exp(-torch.cdist(points, landmarks, compute_mode="donot_use_mm_for_euclid_dist"))


def _unit_covariance(deviations: Tensor) -> Tensor:
    return deviations.T @ deviations / (deviations.square().sum() + 1e-12)


def _spread(x: Tensor) -> Tensor:
    return x.var(0, correction=0).sum().sqrt() + 1e-3
