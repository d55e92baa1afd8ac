"""The parts of the descriptor that come from the stages' means."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from graphten import adaptation
from graphten.nn.moments import upper_triangle


class Standardise(nn.Module):
    """Centre and scale each feature, then bring each row to unit length."""

    mean: Tensor
    scale: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))

    def forward(self, x: Tensor) -> Tensor:
        return normalize((x - self.mean) * self.scale, eps=1e-4)

    def positions(self, maps: Tensor) -> Tensor:
        """Centre and scale the channels of (B, C, H, W)."""
        return (maps - self.mean[:, None, None]) * self.scale[:, None, None]

    def adapt(self, maps: Tensor, mask: Tensor | None) -> None:
        self.mean, self.scale = adaptation.channel_statistics(maps, mask)


class Products(nn.Module):
    """All products of two main components, which lets a linear classifier bend its borders."""

    axes: Tensor

    def __init__(self, features: int, components: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.eye(features, components))

    def forward(self, x: Tensor) -> Tensor:
        components = normalize(x @ self.axes, eps=1e-4)
        return upper_triangle(components[:, :, None] * components[:, None])

    def adapt(self, x: Tensor) -> None:
        axes = torch.linalg.svd(x, full_matrices=False).Vh[: self.axes.shape[1]].T
        self.axes.zero_()[:, : axes.shape[1]] = axes
