"""Both graphs and their fusion, on feature maps."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from graphten.nn.context import dilated_context
from graphten.nn.edges import knn_edges, mask_at, to_map, to_nodes
from graphten.nn.fusion import Fusion
from graphten.nn.graphs import ContextAwareGraph, MultiStageGraph
from graphten.nn.precision import no_autocast, widened


class PrimitiveCorrelation(nn.Module):
    """The paper's graph-enhanced primitive correlation module (Section III-A).

    Two stages are projected to one width. The context-aware graph joins the fine stage's
    nodes among themselves, and the multi-stage graph brings them messages from the coarse
    stage. Each graph adds to its stage through a learnt gate for each channel, and the two
    results are fused on the fine grid.

    Args:
        fine_channels: Of the earlier stage.
        coarse_channels: Of the later stage.
        width: Of the nodes, and of the result.
        neighbours: Edges of a node within the fine stage. 0 leaves that graph out.
        cross_neighbours: Edges of a node to the coarse stage. 0 leaves that graph out.
        dilation: Of the fine stage's context. The coarse stage's spans the same image area.

    Shapes:
        (B, fine_channels, H, W) and (B, coarse_channels, h, w) → (B, width, H, W).
        Nodes wholly outside a mask (B, 1, any, any) send no messages.
    """

    def __init__(
        self,
        fine_channels: int,
        coarse_channels: int,
        width: int = 128,
        neighbours: int = 8,
        cross_neighbours: int = 4,
        dilation: int = 2,
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.cross_neighbours = cross_neighbours
        self.dilation = dilation
        self.project_fine = nn.Conv2d(fine_channels, width, 1)
        self.project_coarse = nn.Conv2d(coarse_channels, width, 1)
        self.context = ContextAwareGraph(width) if neighbours else None
        self.context_gate = nn.Parameter(torch.ones(width, 1, 1)) if neighbours else None
        self.multi_stage = MultiStageGraph(width) if cross_neighbours else None
        self.multi_stage_gate = nn.Parameter(torch.ones(width, 1, 1)) if cross_neighbours else None
        self.fusion = Fusion(2 * width, width)

    def context_edges(self, fine: Tensor, mask: Tensor | None = None) -> Tensor:
        """The edges within the projected fine stage."""
        senders = None if mask is None else mask_at(mask, fine).flatten(1) > 0
        return knn_edges(to_nodes(fine), self.neighbours, loop=False, source_mask=senders)

    def multi_stage_edges(self, fine: Tensor, coarse: Tensor, mask: Tensor | None = None) -> Tensor:
        """The edges from the projected coarse stage to the projected fine one."""

        def context(x: Tensor) -> Tensor:
            dilation = max(1, round(self.dilation * x.shape[2] / fine.shape[2]))
            x = widened(x.detach())
            with no_autocast(x):
                inside = x if mask is None else x * (mask_at(mask, x) > 0)
                return to_nodes(dilated_context(inside, dilation=dilation))

        senders = None if mask is None else mask_at(mask, coarse).flatten(1) > 0
        return knn_edges(context(fine), self.cross_neighbours, context(coarse), source_mask=senders)

    def branches(
        self, fine: Tensor, coarse: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The two maps that are fused."""
        fine, coarse = self.project_fine(fine), self.project_coarse(coarse)
        size = fine.shape[2:]
        nodes = to_nodes(fine).flatten(0, 1)
        within, across = fine, interpolate(coarse, size)
        if self.context is not None and self.context_gate is not None:
            messages = self.context(nodes, self.context_edges(fine, mask))
            within = within + self.context_gate * to_map(messages, *size)
        if self.multi_stage is not None and self.multi_stage_gate is not None:
            sources = to_nodes(coarse).flatten(0, 1)
            messages = self.multi_stage(
                (sources, nodes), self.multi_stage_edges(fine, coarse, mask)
            )
            across = across + self.multi_stage_gate * to_map(messages, *size)
        return within, across

    def forward(self, fine: Tensor, coarse: Tensor, mask: Tensor | None = None) -> Tensor:
        fused: Tensor = self.fusion(*self.branches(fine, coarse, mask))
        return fused
