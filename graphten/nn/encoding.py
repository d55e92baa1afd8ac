"""The orderless codebook encoding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from graphten.nn.edges import mask_at, to_nodes
from graphten.nn.precision import no_autocast, widened

WINDOWS, WINDOW_WEIGHTS = (3, 5, 7), (0.35, 0.45, 0.2)  # the paper's


class PatchEncoding(nn.Module):
    r"""Soft residuals to a learnt codebook, over sliding windows of several sizes (Eq. 6 to 9).

    .. math::
        H_k(P) = \sum_{i \in P} \mathrm{softmax}_k(-s_k \lVert V_i - c_k \rVert^2) (V_i - c_k),
        \qquad U = \frac{1}{Z} \sum_j w_j \sum_{P \text{ of side } d_j} H(P)

    This is computed in one pass, with each position weighted by the windows that cover it.
    :math:`Z` is the sum of those weights, so that :math:`U` does not grow with the map.

    Args:
        channels: :math:`D`.
        codewords: :math:`K`.
        windows: The sides :math:`d_j`, at stride 1. A window is cut down to a smaller map.
            ``(1,)`` weights all positions evenly.
        window_weights: :math:`w_j`.

    Shapes:
        (B, D, H, W), and optionally a mask (B, 1, any, any) from 0 to 1 → (B, K, D).
    """

    def __init__(
        self,
        channels: int,
        codewords: int = 16,
        windows: Sequence[int] = WINDOWS,
        window_weights: Sequence[float] = WINDOW_WEIGHTS,
    ) -> None:
        super().__init__()
        if len(windows) != len(window_weights) or min(windows) < 1:
            raise ValueError("give one weight for each window, and sides of 1 or more")
        self.windows = list(zip(windows, window_weights, strict=True))
        bound = (codewords * channels) ** -0.5
        self.codebook = nn.Parameter(torch.empty(codewords, channels).uniform_(-bound, bound))
        self.log_smoothing = nn.Parameter(torch.zeros(codewords))

    def assignments(self, x: Tensor) -> Tensor:
        """Each position's soft assignment to the codewords, (B, H·W, K), in fp32 or wider."""
        with no_autocast(x):
            nodes, codebook = widened(to_nodes(x)), widened(self.codebook)
            centre = codebook.detach().mean(0)  # a shared offset would eat the precision
            nodes, codebook = nodes - centre, codebook - centre
            norms = nodes.square().sum(2, keepdim=True) + codebook.square().sum(1)
            distances = norms - 2 * nodes @ codebook.T
            return (-widened(self.log_smoothing).exp() * distances).softmax(2)

    def coverage(self, height: int, width: int) -> Tensor:
        """Each position's share of the windows, (H·W,), summing to one."""

        def along(length: int, side: int) -> Tensor:
            side = min(side, length)
            position = torch.arange(length, device=self.codebook.device)
            covering = position.clamp(max=length - side) - (position - side + 1).clamp(min=0) + 1
            return covering.to(widened(self.codebook).dtype)

        counts = [w * along(height, d)[:, None] * along(width, d) for d, w in self.windows]
        total = torch.stack(counts).sum(0).flatten()
        return total / total.sum()

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        with no_autocast(x):
            shares = self.coverage(*x.shape[2:])[:, None]
            if mask is not None:
                shares = shares * to_nodes(mask_at(mask, x))
                shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-12)
            weights = self.assignments(x) * shares
            sums = weights.mT @ widened(to_nodes(x))
            return (sums - weights.sum(1)[..., None] * self.codebook).to(x.dtype)
