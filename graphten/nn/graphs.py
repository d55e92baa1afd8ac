"""The two graph layers of "GraphTEN: Graph Enhanced Texture Encoding Network"."""

import atexit
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from graphten.nn.precision import widened


class ContextAwareGraph(MessagePassing):  # type: ignore[misc]
    r"""A Gaussian-weighted mean over a node's neighbours within one stage (Eq. 1).

    .. math::
        \hat G_i = \sigma\Big(W \frac{\sum_j g_{ij} x_j}{\sum_j g_{ij}} + b\Big), \qquad
        g_{ij} = \exp\big(-\gamma \lVert x_i - x_j \rVert^2 / C\big)

    :math:`W`, :math:`b` and :math:`\gamma` are learnt.

    Args:
        in_channels: :math:`C`.
        out_channels: :math:`C` unless given.
        activation: :math:`\sigma`; tanh unless given.

    Shapes:
        ``x`` (N, C) and ``edge_index`` (2, E), as from :func:`knn_edges` → (N, out_channels).
    """

    def __init__(
        self, in_channels: int, out_channels: int | None = None, activation: nn.Module | None = None
    ) -> None:
        super().__init__(aggr="sum")
        self.linear = nn.Linear(in_channels, out_channels or in_channels)
        self.log_gamma = nn.Parameter(torch.zeros(()))
        self.activation = activation or nn.Tanh()

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()
        nn.init.zeros_(self.log_gamma)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        mean = self.propagate(edge_index, x=widened(x))
        out: Tensor = self.activation(self.linear(mean.to(x.dtype)))
        return out

    def message(self, x_i: Tensor, x_j: Tensor, index: Tensor, size_i: int) -> Tensor:
        distance = (x_i - x_j).square().mean(1, keepdim=True)
        weight: Tensor = softmax(-self.log_gamma.exp() * distance, index, num_nodes=size_i)
        return weight * x_j


class MultiStageGraph(MessagePassing):  # type: ignore[misc]
    r"""The mean of a node's neighbours in another stage, over a bipartite graph (Eq. 3 and 4).

    .. math::
        \hat G'_i = \sigma\Big(W \frac{1}{|H_i|} \sum_{j \in H_i} s_j + b\Big)

    :math:`W` and :math:`b` are learnt. The paper picks :math:`H_i` by :func:`knn_edges`
    between the two stages' :func:`dilated_context`.

    Args:
        in_channels: Of the source nodes :math:`s`.
        out_channels: ``in_channels`` unless given.
        activation: :math:`\sigma`; tanh unless given.

    Shapes:
        ``x`` = (source (M, C), target (N, any)) and ``edge_index`` (2, E) → (N, out_channels).
    """

    def __init__(
        self, in_channels: int, out_channels: int | None = None, activation: nn.Module | None = None
    ) -> None:
        super().__init__(aggr="mean")
        self.linear = nn.Linear(in_channels, out_channels or in_channels)
        self.activation = activation or nn.Tanh()

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()

    def forward(self, x: tuple[Tensor, Tensor], edge_index: Tensor) -> Tensor:
        source, target = x
        size = (source.shape[0], target.shape[0])
        mean = self.propagate(edge_index, x=(widened(source), target), size=size)
        out: Tensor = self.activation(self.linear(mean.to(source.dtype)))
        return out


@atexit.register
def _remove_generated_code() -> None:
    """torch-geometric writes each layer's ``propagate`` to a temporary file, and leaves it."""
    for layer in (ContextAwareGraph, MultiStageGraph):
        module = sys.modules.get(f"{__name__}_{layer.__name__}_propagate")
        if module and module.__file__:
            Path(module.__file__).unlink(missing_ok=True)
