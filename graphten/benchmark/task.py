"""A data set together with the splits that a protocol prescribes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from texcore.data import Dataset, Sample
from texcore.errors import DataError, listing
from texcore.photos import Photo


class Split(NamedTuple):
    """Indices into a task's photos."""

    name: str
    train: Tensor
    test: Tensor

    @classmethod
    def holding_out(cls, name: object, held: Tensor) -> Self:
        return cls(str(name), (~held).nonzero()[:, 0], held.nonzero()[:, 0])


@dataclass(frozen=True)
class Task:
    photos: Sequence[Photo]
    classes: list[str]
    targets: Tensor
    groups: Tensor
    splits: list[Split]

    def dataset(self) -> Dataset:
        """The photos with their labels and groups, if they are files."""
        paths = [photo for photo in self.photos if isinstance(photo, Path)]
        if not paths:
            raise DataError("training needs a protocol of whole photos, not of tiles")
        rows = zip(paths, self.targets.tolist(), self.groups.tolist(), strict=True)
        return Dataset(Sample(path, self.classes[label], str(group)) for path, label, group in rows)

    @property
    def tested(self) -> Tensor:
        """Every split's test photos, one split after the other."""
        return torch.cat([split.test for split in self.splits])

    @classmethod
    def of(cls, dataset: Dataset, splits: Iterable[Split]) -> Self:
        refuse_missing(dataset.paths)
        classes = dataset.classes
        task = cls(dataset.paths, classes, dataset.targets(classes), dataset.groups(), list(splits))
        for split in task.splits:
            seen = set(task.targets[split.train].tolist())
            lacking = [name for i, name in enumerate(classes) if i not in seen]
            if lacking or not len(split.test):
                what = f"training photos of {listing(lacking)}" if lacking else "test photos"
                raise incomplete(f"split {split.name} has no {what}")
        return task

    @classmethod
    def from_lists(cls, lists: dict[str, tuple[list[Sample], list[Sample]]]) -> Self:
        """From each split's training and test photos. A photo in several is read once."""
        samples = {s.path: s for pair in lists.values() for part in pair for s in part}
        index = {path: i for i, path in enumerate(samples)}
        splits = [
            Split(name, *(torch.tensor([index[s.path] for s in part]).long() for part in pair))
            for name, pair in lists.items()
        ]
        return cls.of(Dataset(samples.values()), splits)


def incomplete(what: str) -> DataError:
    return DataError(f"the data set is incomplete: {what}; check --root, or download it again")


def refuse_missing(paths: Iterable[Path]) -> None:
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise incomplete(f"missing {listing(missing, 3)}")


def read_lines(path: Path) -> list[str]:
    """The lines of a split list that are not blank."""
    refuse_missing([path])
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return [line.strip() for line in text.splitlines() if line.strip()]
