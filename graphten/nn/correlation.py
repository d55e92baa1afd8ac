"""Both graphs and their fusion, on feature maps."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from graphten.nn.context import dilated_context
from graphten.nn.edges import knn_edges, to_map, to_nodes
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

    def context_edges(self, fine: Tensor) -> Tensor:
        """The edges within the projected fine stage."""
        return knn_edges(to_nodes(fine), self.neighbours, loop=False)

    def multi_stage_edges(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """The edges from the projected coarse stage to the projected fine one."""
        coarse_dilation = max(1, round(self.dilation * coarse.shape[2] / fine.shape[2]))
        with no_autocast(fine):
            target = dilated_context(widened(fine.detach()), dilation=self.dilation)
            source = dilated_context(widened(coarse.detach()), dilation=coarse_dilation)
        return knn_edges(to_nodes(target), self.cross_neighbours, to_nodes(source))

    def branches(self, fine: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The two maps that are fused."""
        fine, coarse = self.project_fine(fine), self.project_coarse(coarse)
        size = fine.shape[2:]
        nodes = to_nodes(fine).flatten(0, 1)
        within, across = fine, interpolate(coarse, size)
        if self.context is not None and self.context_gate is not None:
            messages = self.context(nodes, self.context_edges(fine))
            within = within + self.context_gate * to_map(messages, *size)
        if self.multi_stage is not None and self.multi_stage_gate is not None:
            sources = to_nodes(coarse).flatten(0, 1)
            messages = self.multi_stage((sources, nodes), self.multi_stage_edges(fine, coarse))
            across = across + self.multi_stage_gate * to_map(messages, *size)
        return within, across

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        fused: Tensor = self.fusion(*self.branches(fine, coarse))
        return fused
