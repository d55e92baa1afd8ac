"""Whether a photo is like those that a model learnt from."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from texcore.linear import Block, column_scales

FLAGGED = 0.05  # of new, ordinary photos
CHUNK = 2048


class Familiarity(nn.Module):
    """Adds two signs of a strange photo: no class scores high, and no class's mean is near.

    Each is measured in deviations of held-out training photos. The first catches a new class
    among like photos, the second another kind of photo altogether.

    Shapes:
        Descriptors (B, D) and logits (B, C) → (B,), above zero for an unfamiliar photo.
    """

    scales: Tensor
    centres: Tensor
    weights: Tensor
    threshold: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("scales", torch.zeros(features))
        self.register_buffer("centres", torch.zeros(classes, features))
        self.register_buffer("weights", torch.zeros(2))
        self.register_buffer("threshold", torch.zeros(()))

    @property
    def is_set(self) -> bool:
        return bool(self.weights.any())

    def forget(self) -> None:
        self.weights.zero_()

    def forward(self, descriptors: Tensor, logits: Tensor) -> Tensor:
        return self._signs(descriptors, logits, self.centres) @ self.weights - self.threshold

    def learn(
        self,
        x: Tensor,
        targets: Tensor,
        blocks: Sequence[Block],
        held_out: Sequence[Tensor],
        logits: Tensor,
    ) -> None:
        """Set the threshold on photos that neither the classifier nor the means have seen.

        Args:
            held_out: Masks over the rows of ``x``.
            logits: For each masked row, from a classifier that never saw it.
        """
        device = self.threshold.device
        self.cpu()
        self.scales = column_scales(x, blocks)
        signs = []
        for held in held_out:
            centres = self._centres(x, targets, ~held)
            for rows in held.nonzero()[:, 0].split(CHUNK):
                signs.append(self._signs(x[rows].float(), logits[rows], centres))
        self.centres = self._centres(x, targets, torch.ones(len(x), dtype=torch.bool))
        self.weights = 1 / (torch.cat(signs).std(0, correction=0) + 1e-4)
        scores = (torch.cat(signs) @ self.weights).sort().values
        # The conformal quantile. Too few photos for it get a margin beyond their highest.
        rank = math.ceil((len(scores) + 1) * (1 - FLAGGED))
        self.threshold = scores[rank - 1].clone() if rank <= len(scores) else scores[-1] + 1
        self.to(device)

    def _centres(self, x: Tensor, targets: Tensor, used: Tensor) -> Tensor:
        sums = torch.zeros(self.centres.shape)
        for rows in used.nonzero()[:, 0].split(CHUNK):
            sums.index_add_(0, targets[rows], x[rows].float())
        counts = targets[used].bincount(minlength=len(sums)).clamp(min=1)
        return sums / counts[:, None] * self.scales

    def _signs(self, descriptors: Tensor, logits: Tensor, centres: Tensor) -> Tensor:
        distances = torch.cdist(descriptors * self.scales, centres).amin(1).square()
        return torch.stack([logits.mean(1) - logits.amax(1), distances], 1)
