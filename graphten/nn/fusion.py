"""Join the outputs of the two graphs."""

import torch
from torch import Tensor, nn


class Fusion(nn.Module):
    r""":math:`V = \mathrm{sigmoid}(\mathrm{conv}_{1 \times 1}([\hat G; \hat G']))` (Eq. 5).

    Args:
        in_channels: Of the two maps together.

    Shapes:
        (B, C₁, H, W) and (B, C₂, H, W) → (B, out_channels, H, W).
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 1)

    def forward(self, context: Tensor, multi_stage: Tensor) -> Tensor:
        return torch.sigmoid(self.conv(torch.cat([context, multi_stage], 1)))
