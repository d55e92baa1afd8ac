"""Pooling for what is small and stands out, such as a defect or a highlight."""

from torch import Tensor
from torch.nn.functional import normalize

from graphten.nn.edges import mask_at, to_nodes
from graphten.nn.precision import no_autocast, widened


def salient_pooling(x: Tensor, mask: Tensor | None = None, background: float = 0.8) -> Tensor:
    r"""The direction in which a map's most unusual positions depart from the rest.

    .. math::
        \sum_i \lVert z_i \rVert^3 z_i, \qquad z_i = x_i - \beta \bar x

    Args:
        x: (B, C, H, W), with standardised channels.
        mask: (B, 1, any, any), from 0 to 1.
        background: :math:`\beta`, the share of the map's own mean that is taken off.

    Returns:
        (B, C), of unit length.
    """
    with no_autocast(x):
        nodes = widened(to_nodes(x))
        shares = nodes.new_ones(nodes.shape[1], 1) if mask is None else to_nodes(mask_at(mask, x))
        shares = shares / shares.sum(-2, keepdim=True).clamp(min=1e-12)
        departures = nodes - background * (shares.mT @ nodes)
        weights = shares * departures.square().mean(2, keepdim=True) ** 1.5
        return normalize((weights.mT @ departures)[:, 0], eps=1e-8).to(x.dtype)
