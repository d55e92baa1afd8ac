"""From stage maps to a descriptor (Eq. 10)."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from graphten import adaptation
from graphten.config import HeadConfig
from graphten.nn import PatchEncoding, PrimitiveCorrelation, moment_pooling, salient_pooling
from graphten.nn.edges import mask_at
from graphten.pooled import Products, Standardise
from texcore.linear import Block
from texcore.model import Head

T = TypeVar("T")

# The weights that the fit's search starts from, and seldom leaves when photos are few.
LAST_STAGES = 0.3, 0.6
EARLIER_STAGES = 0.25  # among them all
PRODUCTS, SALIENT, CODE, MOMENTS = 0.12, 0.1, 0.06, 0.25
APPEARANCE = 256  # channels of the earliest stage, at most


class GraphHead(Head):
    """The stages' means, their products and salient nodes; then the graphs' code and moments.

    Args:
        channels: Of each stage map, finest first. The graphs join the last two.
        views: How many sets of those maps come in. Their descriptors are averaged.
    """

    def __init__(self, channels: Sequence[int], config: HeadConfig, views: int = 1) -> None:
        super().__init__()
        self.channels, self.views = list(channels), views
        self.appearance_size = min(channels[0], APPEARANCE)
        standardised = config.pooling == "standardised"
        pooled = channels if standardised else channels[-1:]
        self.norms = nn.ModuleList(
            Standardise(c) if standardised else nn.Identity() for c in pooled
        )
        earlier = [EARLIER_STAGES / (len(pooled) - 2) for _ in pooled[:-2]]
        weights = [*earlier, *LAST_STAGES][-len(pooled) :]
        self.blocks = [Block(size, weight) for size, weight in zip(pooled, weights, strict=True)]
        self.probe_block = len(pooled) - 1
        self.products = self.correlation = self.encoding = None
        self.moments = [min(size, config.width) for size in config.moments if config.second_order]
        if config.second_order:
            self.products = Products(sum(pooled[-2:]), config.products)
            self.blocks.append(Block(_triangle(config.products), PRODUCTS))
            self.blocks.append(Block(last_two(pooled)[0], SALIENT, leap=2))
        if config.has_nodes:
            self.correlation = PrimitiveCorrelation(
                *last_two(channels),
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
                Block(config.width * (config.codewords if self.encoding else 1), CODE)
            )
            self.blocks += [Block(_triangle(size), MOMENTS) for size in self.moments]

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        dtype = next((t.dtype for t in (*self.parameters(), *self.buffers())), torch.float32)
        views, mask = self.split([stage.to(dtype) for stage in stages])
        pooled = [self.pool(maps, self.nodes(maps, mask), mask) for maps in views]
        return torch.stack(pooled).mean(0).to(dtype)

    def appearance(self, stages: Sequence[Tensor]) -> Tensor:
        views, mask = self.split(stages)
        return _mean(views[0][0][:, : self.appearance_size].float(), mask)

    @torch.no_grad()
    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        views, mask = self.split(stages)
        maps = views[len(views) // 2]
        for norm, stage in zip(self.norms, maps[-len(self.norms) :], strict=True):
            if isinstance(norm, Standardise):
                norm.adapt(stage, mask)
        if self.products is not None:
            self.products.adapt(torch.cat(self._means(maps, mask)[-2:], 1).float())
        if self.correlation is not None:
            generator = torch.Generator().manual_seed(seed)
            fine, coarse = last_two(maps)
            nodes = adaptation.adapt_correlation(self.correlation, fine, coarse, mask, generator)
            if self.encoding is not None:
                adaptation.adapt_encoding(self.encoding, nodes, generator)

    def split(self, stages: Sequence[Tensor]) -> tuple[list[Sequence[Tensor]], Tensor | None]:
        """Each view's maps, and the mask if one follows them."""
        count = len(self.channels)
        views = [stages[view * count : (view + 1) * count] for view in range(self.views)]
        return views, stages[-1] if len(stages) > count * self.views else None

    def _means(self, maps: Sequence[Tensor], mask: Tensor | None) -> list[Tensor]:
        pooled = zip(self.norms, maps[-len(self.norms) :], strict=True)
        return [norm(_mean(stage, mask)) for norm, stage in pooled]

    def nodes(self, maps: Sequence[Tensor], mask: Tensor | None = None) -> Tensor | None:
        """The graphs' fused map for one view, if this head has one."""
        return None if self.correlation is None else self.correlation(*last_two(maps), mask)

    def pool(self, maps: Sequence[Tensor], nodes: Tensor | None, mask: Tensor | None) -> Tensor:
        """The descriptor of one view, with each position weighted by ``mask``."""
        parts = self._means(maps, mask)
        if self.products is not None:
            parts.append(self.products(torch.cat(parts[-2:], 1)))
            norm, fine = last_two(list(self.norms))[0], last_two(maps[-len(self.norms) :])[0]
            standardised = norm.positions(fine) if isinstance(norm, Standardise) else fine
            parts.append(salient_pooling(standardised, mask))
        if nodes is not None:
            code = self.encoding(nodes, mask) if self.encoding else _mean(nodes, mask) - 0.5
            # Residuals cancel for a photo that has a codeword to itself; rounding must stay small.
            parts.append(normalize(_signed_sqrt(code.flatten(1)), eps=0.1))
            # A fit orders the channels by how much of them the two stages share.
            parts += [moment_pooling(nodes[:, :size] - 0.5, mask) for size in self.moments]
        return torch.cat(parts, 1)


def _mean(x: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return x.mean((2, 3))
    shares = mask_at(mask, x)
    return (x * shares).sum((2, 3)) / shares.sum((2, 3)).clamp(min=1e-12)


def last_two(stages: Sequence[T]) -> tuple[T, T]:
    """A backbone with one stage joins it to itself."""
    return stages[-2:][0], stages[-1]


def _triangle(size: int) -> int:
    return size * (size + 1) // 2


def _signed_sqrt(x: Tensor) -> Tensor:
    """Smoothed at zero, where the gradient would be infinite."""
    return x * (x.abs() + 1e-4).rsqrt()
