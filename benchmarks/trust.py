"""Leaks, calibration, unfamiliar photos, maps and explanations, each on held-out photos.

Usage: python benchmarks/trust.py DATA [--only PART], where DATA holds fmd, dtd72, magnetic_tile
and outex_tc10.
"""

import argparse
import random
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor

import texton
from graphten import GraphTEN, fit
from texcore.data import Dataset, assign_folds, read_dataset
from texcore.data.splits import even_sample
from texcore.inference import Runner
from texcore.model import PhotoClassifier
from texcore.photos import find_photos, read_photo
from texcore.scores import score_probabilities
from texcore.stacking import stack_stages

MOSAICS = 15
PIECE = 384


@cache
def halves(path: Path, masks: bool = False) -> tuple[Dataset, Dataset]:
    dataset = read_dataset(path, masks)
    held = assign_folds(dataset.targets(dataset.classes), dataset.groups(), 2, 0) == 0
    return dataset.where((~held).tolist()), dataset.where(held.tolist())


@cache
def fitted(dataset: Dataset) -> GraphTEN:
    return fit(dataset, masks=False, progress=False)


@torch.no_grad()
def answers(model: PhotoClassifier, paths: Sequence[Path]) -> tuple[Tensor, Tensor]:
    """Probabilities and unfamiliarity, through the feature cache."""
    stages = stack_stages(Runner(model), paths, progress=False)
    x = torch.cat([model.head(p) for p in zip(*(s.split(16) for s in stages), strict=True)])
    looks = model.head.appearance(stages)
    return model.classifier(x).softmax(1), model.familiarity(x, looks, model.classifier(x))


def leaks(data: Path) -> None:
    tiles = data / "magnetic_tile"
    for name, path, groups in (
        ("tiles, true groups", tiles / "labels.csv", "given"),
        *(
            (name, path, groups)
            for name, path in (
                ("tiles", tiles / "image"),
                ("FMD", data / "fmd" / "image"),
                ("dtd72", data / "dtd72" / "train"),
            )
            for groups in ("given", "auto")
        ),
    ):
        model = fit(path, masks=False, groups=groups, progress=False)
        print(f"{name}, --groups {groups}: {len(model.copies.sets)} sets; {model.estimate}")


def calibration(data: Path) -> None:
    dtd = tuple(read_dataset(data / "dtd72" / name) for name in ("train", "val"))
    for name, pair in (("FMD", halves(data / "fmd" / "image")), ("dtd72", dtd)):
        for train, test in (pair, pair[::-1]):
            model = fitted(train)
            probabilities, unfamiliarity = answers(model, test.paths)
            truth = test.targets(model.classes), test.groups(), model.classes
            error = score_probabilities(probabilities, *truth).calibration_error
            flagged = (unfamiliarity > 0).float().mean()
            print(f"{name}: calibration error {error:.3f}, {flagged:.1%} flagged, of {len(test)}")


def unfamiliar(data: Path) -> None:
    train, test = halves(data / "fmd" / "image")
    found = []
    for seed in range(10):
        left_out = random.Random(seed).sample(train.classes, 3)
        model = fitted(train.where(sample.label not in left_out for sample in train))
        probabilities, unfamiliarity = answers(model, test.paths)
        new = [sample.label in left_out for sample in test]
        found.append([roc_auc_score(new, s) for s in (unfamiliarity, -probabilities.amax(1))])
    print("AUROC: unfamiliarity {:.3f}, top probability {:.3f}".format(*np.mean(found, 0)))

    tiles = read_dataset(data / "magnetic_tile" / "image").paths[::5]
    outex = list(find_photos(data / "outex_tc10"))[::30]
    dtd = read_dataset(data / "dtd72" / "val").paths[::12]
    few = train.subset(even_sample(train.targets(train.classes), train.groups(), 50, 0).tolist())
    tile_train, tile_test = halves(data / "magnetic_tile" / "labels.csv")
    fmd_others = {"FMD": test.paths, "tiles": tiles, "Outex": outex, "dtd72": dtd}
    tile_others = {"tiles": tile_test.paths, "FMD": test.paths, "Outex": outex}
    for name, judge, domains in (
        ("FMD", fitted(train), fmd_others),
        ("FMD, 5 photos a class", fitted(few), fmd_others),
        ("tiles", fitted(tile_train), tile_others),
        ("tiles, textons", texton.fit(tile_train, progress=False), tile_others),
    ):
        shares = {d: (answers(judge, paths)[1] > 0).float().mean() for d, paths in domains.items()}
        print(f"Fitted on {name}; flagged:", ", ".join(f"{d} {s:.1%}" for d, s in shares.items()))


def maps(data: Path) -> None:
    """Mosaics of 2 × 2 photos; a pixel counts if it is inside its photo's mask."""
    train, test = halves(data / "fmd", masks=True)
    model, rng = fitted(train), random.Random(0)
    right = inside = right_anywhere = seconds = 0.0
    for _ in range(MOSAICS):
        mosaic = Image.new("RGB", (2 * PIECE, 2 * PIECE))
        truth, mask = np.zeros(mosaic.size, int), np.zeros(mosaic.size, bool)
        for place, sample in enumerate(rng.sample(test.samples, 4)):
            top, left = (PIECE * n for n in divmod(place, 2))
            middle, area = (64, 0, 64 + PIECE, PIECE), np.s_[top : top + PIECE, left : left + PIECE]
            mosaic.paste(read_photo(sample.path).crop(middle), (left, top))
            truth[area] = model.classes.index(sample.label)
            mask[area] = np.asarray(read_photo(sample.mask or "").convert("L").crop(middle)) > 127
        start = time.perf_counter()
        found = model.map(mosaic)
        seconds += (time.perf_counter() - start) / MOSAICS
        hits = found.labels == truth
        right, inside = right + hits[mask].sum(), inside + mask.sum()
        right_anywhere += hits.mean() / MOSAICS
    print(f"Right: {right / inside:.1%} inside the masks, {right_anywhere:.1%} of all pixels")

    rows, columns = found.probabilities.shape[1:]
    side, count = 7 * mosaic.width // columns, 40
    start = time.perf_counter()
    model.predict([mosaic.crop((i, i, i + side, i + side)) for i in range(count)])
    apart = (time.perf_counter() - start) / count * rows * columns
    print(f"{seconds:.2f} s a map, {apart / seconds:.0f}x as fast as its {rows * columns} windows")


def explanations(data: Path) -> None:
    train, test = halves(data / "magnetic_tile" / "labels.csv")
    model, rows = fitted(train), []
    for sample in test:
        path = data / "magnetic_tile" / "mask" / sample.label / f"{sample.path.stem}.png"
        if path.exists() and (mask := np.asarray(read_photo(path).convert("L")) > 127).any():
            found = model.explain(sample.path)
            (x, y), grid = found.point, found.evidence.shape
            cells = np.asarray(
                Image.fromarray(mask).convert("F").resize(grid, Image.Resampling.BOX)
            )
            peak = cells.flat[found.evidence.argmax()] > 0
            right = found.label == sample.label
            rows.append([right, mask[int(y), int(x)], mask.mean(), peak, (cells > 0).mean()])
    table = np.array(rows, float)
    for name, part in (("defects", table), ("rightly named", table[table[:, 0] > 0])):
        print(
            f"{len(part)} {name}:",
            "the peak's centre is in the mask for {:.0%} (chance {:.0%}); its cell touches the "
            "mask for {:.0%} (chance {:.0%})".format(*part.mean(0)[1:]),
        )


def main() -> None:
    parts = {part.__name__: part for part in (leaks, calibration, unfamiliar, maps, explanations)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    for name in args.only:
        parts[name](args.data)


if __name__ == "__main__":
    main()
