"""Feature maps as graph nodes, and the edges between them."""

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from graphten.nn.precision import no_autocast, widened

CHUNK_DISTANCES = 1 << 22  # for each image


def to_nodes(x: Tensor) -> Tensor:
    """(B, C, H, W) → (B, H·W, C), in row order."""
    return x.flatten(2).transpose(1, 2)


def to_map(nodes: Tensor, height: int, width: int) -> Tensor:
    """(B, H·W, C) or (B·H·W, C) → (B, C, H, W)."""
    return nodes.reshape(-1, height, width, nodes.shape[-1]).permute(0, 3, 1, 2)


def mask_at(mask: Tensor, x: Tensor) -> Tensor:
    """The share of each position of the map ``x`` that ``mask`` (B, 1, any, any) covers."""
    return adaptive_avg_pool2d(widened(mask), (x.shape[2], x.shape[3]))


def knn_edges(
    target: Tensor,
    k: int,
    source: Tensor | None = None,
    loop: bool = True,
    source_mask: Tensor | None = None,
) -> Tensor:
    """Join each target node to its ``k`` nearest source nodes of the same image (Eq. 3 and 4).

    Distances are Euclidean, and computed in fp32 whatever the input's precision.

    Args:
        target: (B, N, C).
        k: Lowered to the number of candidates, so ``k >= N`` gives the full graph.
        source: (B, M, C). Left out, the target nodes are joined among themselves.
        loop: Without ``source``, whether a node may be its own neighbour.
        source_mask: Bool (B, M). Only these nodes send edges, so a node may get fewer than k.

    Returns:
        (2, B·N·k): row 0 indexes ``source.flatten(0, 1)`` and row 1 ``target.flatten(0, 1)``.
    """
    if k < 1:
        raise ValueError(f"k is {k}; it must be at least 1")
    skip_self = source is None and not loop
    source = target if source is None else source
    if source.ndim != 3 or target.ndim != 3 or source.shape[::2] != target.shape[::2]:
        raise ValueError(f"expected (B, N, C) and (B, M, C), not {target.shape} and {source.shape}")
    batch, targets, sources = target.shape[0], target.shape[1], source.shape[1]
    k = min(k, sources - skip_self)
    device = target.device

    nearest = []
    with no_autocast(target):
        source = widened(source.detach())
        centre = source.mean(1, keepdim=True)  # a shared offset would eat the precision
        source, target = source - centre, widened(target.detach()) - centre
        norms = source.square().sum(2)[:, None]
        if source_mask is not None:
            norms = norms.masked_fill(~source_mask[:, None], torch.inf)
        rows = max(1, CHUNK_DISTANCES // sources)
        for start in range(0, targets, rows):
            ranking = torch.baddbmm(norms, target[:, start : start + rows], source.mT, alpha=-2)
            if skip_self:
                own = torch.arange(start, start + ranking.shape[1], device=device)[:, None]
                ranking = ranking.masked_fill(
                    own == torch.arange(sources, device=device), torch.inf
                )
            nearest.append(ranking.topk(k, largest=False))

    ranks, senders = (torch.cat(parts, 1) for parts in zip(*nearest, strict=True))
    senders = senders + torch.arange(batch, device=device)[:, None, None] * sources
    receivers = torch.arange(batch * targets, device=device)[:, None].expand(-1, k)
    edges = torch.stack([senders.flatten(), receivers.flatten()])
    return edges if source_mask is None else edges[:, ranks.flatten() != torch.inf]
