"""Each named descriptor for every window of a tile."""

from itertools import product

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from texcore.maps import CELL
from texton.descriptors import GROUPS, describe, paper_plane
from texton.local import window_ctm
from texton.robust import block_counts

WINDOW = 5  # cells


def describe_windows(tile: Image.Image, method: str) -> tuple[Tensor, int]:
    """Counts (rows, columns, size) of windows a cell apart, and their side in cells."""
    columns, rows = (side // CELL for side in tile.size)
    tile = tile.crop((0, 0, columns * CELL, rows * CELL))
    side = min(WINDOW, (min(rows, columns) - 1) | 1)  # odd, so that a cell is its centre
    if method in GROUPS:
        counts = window_ctm(paper_plane(tile), side * CELL, CELL, GROUPS[method])
    elif method == "texton":
        blocks = block_counts(np.array(tile.convert("L")), (rows, columns), contrast_blocks=side)
        robust = avg_pool2d(blocks.flatten(2).permute(2, 0, 1), side, 1, divisor_override=1)
        plain = window_ctm(paper_plane(tile), side * CELL, CELL, 1).flatten(2)
        # The head sums the four quarters' counts, so all go in the first.
        counts = torch.cat([pad(robust.permute(1, 2, 0), (0, 3 * len(robust))), plain], 2)
    else:
        shape = rows - side + 1, columns - side + 1
        boxes = ((x, y, x + side, y + side) for y, x in product(*map(range, shape)))
        crops = (tile.crop((a * CELL, b * CELL, c * CELL, d * CELL)) for a, b, c, d in boxes)
        counts = torch.stack([describe(crop, None, method) for crop in crops]).unflatten(0, shape)
    return counts.flatten(2).float(), side
