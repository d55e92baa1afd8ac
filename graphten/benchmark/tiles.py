"""The texton paper's protocols that cut one photo of each class into tiles."""

from pathlib import Path

import numpy as np
import torch

from graphten.benchmark.task import Split, Task, incomplete
from texcore.data import read_dataset
from texcore.photos import find_photos, read_photo

TILE = 128
TRAINING_TILES = 2
REPEATS = 20
BRODATZ_PLATES = 30
UIUC_CLASSES = 25


def brodatz(root: Path, seed: int) -> Task:
    """16 tiles from the top left 512 px of 30 plates, drawn at random if there are more."""
    plates = list(find_photos(root))
    if len(plates) < BRODATZ_PLATES:
        raise incomplete(f"{root} holds {len(plates)} of {BRODATZ_PLATES} plates")
    drawn = sorted(np.random.default_rng(seed).permutation(len(plates))[:BRODATZ_PLATES])
    return _tiled({str(plates[i].relative_to(root)): plates[i] for i in drawn}, 4, 4, seed)


def uiuc_tiles(root: Path, seed: int) -> Task:
    """15 tiles from the first photo of each class."""
    first: dict[str, Path] = {}
    for sample in read_dataset(root):
        first.setdefault(sample.label, sample.path)
    if len(first) != UIUC_CLASSES:
        raise incomplete(f"{root} holds {len(first)} class folders, not {UIUC_CLASSES}")
    return _tiled(first, 3, 5, seed)


def _tiled(photos: dict[str, Path], rows: int, columns: int, seed: int) -> Task:
    tiles = []
    for path in photos.values():
        pixels = np.array(read_photo(path).convert("L"))[: rows * TILE, : columns * TILE]
        if pixels.shape != (rows * TILE, columns * TILE):
            raise incomplete(f"{path} is smaller than {columns * TILE} × {rows * TILE}")
        tiles += [tile for band in np.vsplit(pixels, rows) for tile in np.hsplit(band, columns)]
    each = rows * columns
    ranks = np.tile(np.arange(each), (REPEATS, len(photos), 1))
    held = np.random.default_rng(seed).permuted(ranks, axis=2) >= TRAINING_TILES
    splits = [Split.holding_out(i + 1, torch.from_numpy(h).flatten()) for i, h in enumerate(held)]
    targets = torch.arange(len(photos)).repeat_interleave(each)
    return Task(tiles, list(photos), targets, torch.arange(len(tiles)), splits)
