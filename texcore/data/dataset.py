"""Labelled photos."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from texcore.errors import PhotoError
from texcore.photos import Masked, Photo

Split = Literal["train", "val", "test"]

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def class_name(text: str) -> str:
    """One spelling for a name, whether macOS or Windows wrote its accents."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode()).strip()


@dataclass(frozen=True, slots=True)
class Sample:
    """One photo. Photos that share a ``group`` stay on one side of every split."""

    path: Path
    label: str
    group: str | None = None
    split: Split = "train"
    mask: Path | None = None


class Dataset:
    """A sequence of samples."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self.samples = list(samples)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @property
    def classes(self) -> list[str]:
        return sorted({sample.label for sample in self})

    @property
    def paths(self) -> list[Path]:
        return [sample.path for sample in self]

    @property
    def photos(self) -> list[Photo | Masked]:
        """What a model reads: the paths, with their masks if any photo has one."""
        masked = any(sample.mask for sample in self)
        return [Masked(s.path, s.mask) if masked else s.path for s in self]

    def without(self, errors: Iterable[PhotoError]) -> "Dataset":
        paths = {error.path for error in errors}
        return Dataset(sample for sample in self if str(sample.path) not in paths)

    def targets(self, classes: Sequence[str]) -> Tensor:
        """Each photo's index in ``classes``."""
        index = {name: i for i, name in enumerate(classes)}
        return torch.tensor([index[sample.label] for sample in self], dtype=torch.long)

    def groups(self) -> Tensor:
        """Each photo's group number. A photo without a group is one of its own."""
        numbers: dict[str | int, int] = {}
        keys = (sample.group or i for i, sample in enumerate(self))
        return torch.tensor([numbers.setdefault(k, len(numbers)) for k in keys], dtype=torch.long)

    def subset(self, indices: Iterable[int]) -> "Dataset":
        return Dataset(self.samples[i] for i in indices)

    def where(self, keep: Iterable[object]) -> "Dataset":
        return Dataset(sample for sample, kept in zip(self, keep, strict=True) if kept)

    def partition(self) -> tuple[Literal["test", "val", "all"], "Dataset", "Dataset"]:
        """Which split is held out for scoring (test, else val), its photos, and the others.

        With neither split, nothing is held out.
        """
        for split in ("test", "val"):
            if held := Dataset(sample for sample in self if sample.split == split):
                return split, held, Dataset(sample for sample in self if sample.split != split)
        return "all", Dataset([]), self
