"""Distances and long sums need more than the 8 or 11 bits of a half-precision float."""

import torch
from torch import Tensor


def widened(x: Tensor) -> Tensor:
    """``x`` in fp32, or in fp64 if it was."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def no_autocast(x: Tensor) -> torch.autocast:
    return torch.autocast(x.device.type, enabled=False)
