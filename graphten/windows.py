"""Classify a window around every position of a tile, from one pass of the backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, pad

from graphten.head import GraphHead, last_two
from graphten.nn.encoding import WINDOW_WEIGHTS, WINDOWS

SIDE = max(WINDOWS)
REACH = 3.0  # positions; the deviation of the smoothing


def window_logits(head: GraphHead, classifier: nn.Module, stages: Sequence[Tensor]) -> Tensor:
    """(classes, rows, columns) on the fine stage's grid, from the stages of one tile.

    The graphs span the tile. Only the pooling is repeated, under patch encoding's nested windows.
    """
    maps = [stage.float() for stage in head.split(stages)[0][0]]
    nodes, grid = head.nodes(maps), last_two(maps)[0].shape[2:]
    inside, *windows = (
        _windows(interpolate(m, grid)) for m in (maps[0].new_ones(1, 1, 1, 1), *maps)
    )
    node_windows = None if nodes is None else _windows(nodes)
    weights = _nested_weights().to(inside)
    rows = []
    for row in range(grid[0]):
        row_nodes = None if node_windows is None else node_windows[row]
        rows.append(
            classifier(head.pool([w[row] for w in windows], row_nodes, inside[row] * weights))
        )
    return torch.stack(rows).permute(2, 0, 1)


def smooth_by_colour(logits: Tensor, pixels: Tensor) -> Tensor:
    """A bilateral filter: each position hears from near ones of a like colour.

    Args:
        pixels: The tile as the backbone gets it, (3, H, W).
    """
    places = torch.cartesian_prod(*map(torch.arange, logits.shape[1:])) / (REACH * 2**0.5)
    colours = adaptive_avg_pool2d(pixels, (logits.shape[1], logits.shape[2])).flatten(1).T
    points = torch.cat([places, colours], 1)
    weights = torch.cdist(points, points).square_().neg_().softmax(0)
    return (logits.flatten(1) @ weights).view(logits.shape)


def _windows(x: Tensor) -> Tensor:
    """(1, C, H, W) → a view (H, W, C, 7, 7), with zeros beyond the border."""
    padded = pad(x[0].permute(1, 2, 0), (0, 0, *[SIDE // 2] * 4))
    return padded.unfold(0, SIDE, 1).unfold(1, SIDE, 1)


def _nested_weights() -> Tensor:
    squares = [
        pad(torch.full((side, side), weight / side**2), [(SIDE - side) // 2] * 4)
        for side, weight in zip(WINDOWS, WINDOW_WEIGHTS, strict=True)
    ]
    return torch.stack(squares).sum(0)
