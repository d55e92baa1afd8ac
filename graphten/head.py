"""From stage maps to a descriptor (Eq. 10)."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from graphten import adaptation
from graphten.config import HeadConfig
from graphten.nn import PatchEncoding, PrimitiveCorrelation
from graphten.nn.edges import mask_at
from texcore.linear import Block
from texcore.model import Head

T = TypeVar("T")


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

    def adapt(self, maps: Tensor, mask: Tensor | None) -> None:
        self.mean, self.scale = adaptation.channel_statistics(maps, mask)


class GraphHead(Head):
    """The pooled stages, followed by the encoding of the graphs' nodes.

    Args:
        channels: Of each stage map, finest first. The graphs join the last two.
    """

    def __init__(self, channels: Sequence[int], config: HeadConfig) -> None:
        super().__init__()
        self.channels = list(channels)
        standardised = config.pooling == "standardised"
        pooled = channels if standardised else channels[-1:]
        self.norms = nn.ModuleList(
            Standardise(c) if standardised else nn.Identity() for c in pooled
        )
        self.blocks = [Block(c, 0.5) for c in pooled[:-1]] + [Block(pooled[-1], 1.0)]
        self.correlation = self.encoding = None
        if config.has_nodes:
            self.correlation = PrimitiveCorrelation(
                *_last_two(channels),
                config.width,
                config.neighbours * config.context_graph,
                config.cross_neighbours * config.multi_stage_graph,
                config.dilation,
            )
            if config.patch_encoding:
                self.encoding = PatchEncoding(
                    config.width, config.codewords, config.windows, config.window_weights
                )
                self.encoding.codebook.data += 0.5  # the middle of the fusion's sigmoid
            self.blocks.append(
                Block(config.width * (config.codewords if self.encoding else 1), 0.5)
            )

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        dtype = next((t.dtype for t in (*self.parameters(), *self.buffers())), torch.float32)
        maps, mask = self._split([stage.to(dtype) for stage in stages])
        pooled = zip(self.norms, maps[-len(self.norms) :], strict=True)
        parts = [norm(_mean(stage, mask)) for norm, stage in pooled]
        if self.correlation is not None:
            nodes = self.correlation(*_last_two(maps), mask)
            code = self.encoding(nodes, mask) if self.encoding else _mean(nodes, mask) - 0.5
            parts.append(normalize(_signed_sqrt(code.flatten(1)), eps=1e-4))
        return torch.cat(parts, 1).to(dtype)

    @torch.no_grad()
    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        maps, mask = self._split(stages)
        for norm, stage in zip(self.norms, maps[-len(self.norms) :], strict=True):
            if isinstance(norm, Standardise):
                norm.adapt(stage, mask)
        if self.correlation is not None:
            generator = torch.Generator().manual_seed(seed)
            fine, coarse = _last_two(maps)
            nodes = adaptation.adapt_correlation(self.correlation, fine, coarse, mask, generator)
            if self.encoding is not None:
                adaptation.adapt_encoding(self.encoding, nodes, generator)

    def _split(self, stages: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor | None]:
        """The maps, and the mask if one follows them."""
        count = len(self.channels)
        return stages[:count], stages[count] if len(stages) > count else None


def _mean(x: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return x.mean((2, 3))
    shares = mask_at(mask, x)
    return (x * shares).sum((2, 3)) / shares.sum((2, 3)).clamp(min=1e-12)


def _last_two(stages: Sequence[T]) -> tuple[T, T]:
    """A backbone with one stage joins it to itself."""
    return stages[-2:][0], stages[-1]


def _signed_sqrt(x: Tensor) -> Tensor:
    """Smoothed at zero, where the gradient would be infinite."""
    return x * (x.abs() + 1e-4).rsqrt()
