"""The GraphTEN paper's data sets, in their official layouts. Masks are never used."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from graphten.benchmark.task import Split, Task, incomplete, read_lines, refuse_missing
from texcore.data import Dataset, Sample, assign_folds, read_dataset
from texcore.data.splits import fold_masks
from texcore.errors import listing
from texcore.photos import find_photos

FMD_CLASSES = "fabric foliage glass leather metal paper plastic stone water wood".split()
FMD_PHOTOS = 100
KTH_CLASSES = (
    "aluminium_foil brown_bread corduroy cork cotton cracker lettuce_leaf linen white_bread "
    "wood wool"
).split()
KTH_SAMPLES = [f"sample_{letter}" for letter in "abcd"]
GTOS_MOBILE_CLASSES = 31
DTD_CLASSES = 47


def fmd(root: Path, seed: int) -> Task:
    return _cross_validated(_read_fmd(root), 10, seed)


def fmd_half(root: Path, seed: int) -> Task:
    dataset = _read_fmd(root)
    targets, groups = dataset.targets(dataset.classes), dataset.groups()
    halves = (assign_folds(targets, groups, 2, seed + repeat) == 0 for repeat in range(5))
    return Task.of(dataset, (Split.holding_out(i + 1, held) for i, held in enumerate(halves)))


def dtd(root: Path, seed: int) -> Task:
    return _official_lists(root, 10, ("train", "val"), lambda line: _one(root / "images" / line))


def minc2500(root: Path, seed: int) -> Task:
    return _official_lists(root, 5, ("train", "validate"), lambda line: _one(root / line))


def gtos(root: Path, seed: int) -> Task:
    def samples(line: str) -> list[Sample]:
        """A line is ``class/sample number``, and stands for all of that sample's photos."""
        label, _, name = line.rsplit(maxsplit=1)[0].rstrip("/").rpartition("/")
        folder = root / "color_imgs" / name
        refuse_missing([folder])
        if not label or not (photos := list(find_photos(folder))):
            raise incomplete(f"the entry {line!r} has no class or no photos")
        return [Sample(path, label, name) for path in photos]

    return _official_lists(root, 5, ("train",), samples)


def kth_tips2b(training_samples: int, root: Path, seed: int) -> Task:
    """Each physical sample in turn is the only one trained on, or the only one tested."""
    folders = [root / label / sample for label in KTH_CLASSES for sample in KTH_SAMPLES]
    refuse_missing(folders)
    photos = {folder: list(find_photos(folder)) for folder in folders}
    _refuse_short({str(folder): len(found) for folder, found in photos.items()})
    lists = {}
    for name in KTH_SAMPLES:
        own, others = (
            [
                Sample(p, f.parent.name, str(f))
                for f in folders
                if (f.name == name) == is_own
                for p in photos[f]
            ]
            for is_own in (True, False)
        )
        if training_samples == 1:
            lists[f"train on {name}"] = own, others
        else:
            lists[f"test on {name}"] = others, own
    return Task.from_lists(lists)


def gtos_mobile(root: Path, seed: int) -> Task:
    return Task.from_lists({"official": _two_folders(root, "test", GTOS_MOBILE_CLASSES)})


def dtd72(root: Path, seed: int) -> Task:
    train, val = _two_folders(root, "val", DTD_CLASSES)
    _refuse_short(Counter(str(sample.path.parent) for sample in train + val))
    return Task.from_lists({"test on val": (train, val), "test on train": (val, train)})


def fabrics(root: Path, seed: int) -> Task:
    samples = [
        replace(s, group=str(s.path.parent)) for s in _read(root) if s.path.name[:3] == "im_"
    ]
    if not samples:
        raise incomplete(f"{root} holds no <class>/<specimen>/im_1.png")
    specimens = dict.fromkeys(sample.path.parent for sample in samples)
    refuse_missing(folder / f"im_{n}.png" for folder in specimens for n in (1, 2, 3, 4))
    return _cross_validated(Dataset(samples), 5, seed)


def magnetic_tile(root: Path, seed: int) -> Task:
    return _cross_validated(_read(root / "labels.csv"), 5, seed)


def _read(path: Path) -> Dataset:
    refuse_missing([path])
    return read_dataset(path, masks=False)


def _read_fmd(root: Path) -> Dataset:
    refuse_missing(root / "image" / label for label in FMD_CLASSES)
    dataset = Dataset(sample for sample in _read(root / "image") if sample.label in FMD_CLASSES)
    _refuse_short(Counter(sample.label for sample in dataset), FMD_PHOTOS)
    return dataset


def _refuse_short(counts: dict[str, int], full: int | None = None) -> None:
    """For data sets whose folders are all equally full."""
    full = full or max(1, *counts.values())
    if short := [name for name, count in counts.items() if count < full]:
        raise incomplete(f"fewer than {full} photos in {listing(short)}")


def _two_folders(root: Path, other: str, classes: int) -> tuple[list[Sample], list[Sample]]:
    train, test = _read(root / "train"), _read(root / other)
    if odd := sorted(set(train.classes) ^ set(test.classes)):
        raise incomplete(f"{listing(odd)} is in only one of train and {other}")
    if len(train.classes) != classes:
        raise incomplete(f"{root} holds {len(train.classes)} classes, not {classes}")
    return train.samples, test.samples


def _cross_validated(dataset: Dataset, folds: int, seed: int) -> Task:
    masks = fold_masks(
        assign_folds(dataset.targets(dataset.classes), dataset.groups(), folds, seed)
    )
    if not masks:
        raise incomplete("no class has two groups of photos")
    return Task.of(dataset, (Split.holding_out(i + 1, held) for i, held in enumerate(masks)))


def _one(path: Path) -> list[Sample]:
    return [Sample(path, path.parent.name)]


def _official_lists(
    root: Path, splits: int, training: tuple[str, ...], samples: Callable[[str], Iterable[Sample]]
) -> Task:
    def lists(number: int, parts: Iterable[str]) -> list[Path]:
        return [root / "labels" / f"{part}{number}.txt" for part in parts]

    def listed(paths: list[Path]) -> list[Sample]:
        return [sample for path in paths for line in read_lines(path) for sample in samples(line)]

    numbers = range(1, splits + 1)
    refuse_missing(path for n in numbers for path in lists(n, (*training, "test")))
    return Task.from_lists(
        {str(n): (listed(lists(n, training)), listed(lists(n, ["test"]))) for n in numbers}
    )
