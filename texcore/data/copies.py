"""Copies and near-copies among labelled photos, and the groups that keep them together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from texcore.data.dataset import Dataset, Sample
from texcore.errors import listing
from texcore.messages import tell, warn
from texcore.photos.matching import components, match

SHOWN = 5


@dataclass(frozen=True)
class Copies:
    """Each of ``sets`` holds photos that show the same picture."""

    sets: list[list[Sample]] = field(default_factory=list)

    @property
    def conflicting(self) -> list[list[Sample]]:
        """The sets whose labels differ."""
        return [photos for photos in self.sets if len({s.label for s in photos}) > 1]

    @property
    def across_splits(self) -> list[list[Sample]]:
        return [photos for photos in self.sets if len({s.split for s in photos}) > 1]

    def summary(self) -> dict[str, list[list[str]]]:
        """The paths of all three lists."""
        return {
            name: [[str(sample.path) for sample in photos] for photos in getattr(self, name)]
            for name in ("sets", "conflicting", "across_splits")
        }

    def announce(self, progress: bool) -> None:
        count = sum(map(len, self.sets))
        tell(
            f"Found {count} copies of {len(self.sets)} pictures; each picture's copies count as "
            "one group",
            show=progress and count > 0,
        )
        for fault, sets in (
            ("with different labels", self.conflicting),
            ("in different splits", self.across_splits),
        ):
            for photos in sets[:SHOWN]:
                warn(f"Copies {fault}: {listing((s.path for s in _unlike_first(photos)), 3)}")
            if len(sets) > SHOWN:
                warn(f"And {len(sets) - SHOWN} more sets {fault}; --format json lists them all")


def group_copies(
    dataset: Dataset, thumbnails: Tensor, fingerprints: Sequence[bytes]
) -> tuple[Dataset, Copies]:
    """Find the copies, and join the groups that they link."""
    count, given = len(dataset), [sample.group for sample in dataset]
    # A photo with no detail matches nothing, so equal files are linked as well.
    links = [*_links(match(thumbnails).tolist()), *_links(fingerprints)]
    sets = defaultdict(list)
    for number, sample in zip(components(links, count).tolist(), dataset, strict=True):
        sets[number].append(sample)
    numbers = components([*links, *_links(given)], count).tolist()
    grouped = Dataset(replace(s, group=str(n)) for s, n in zip(dataset, numbers, strict=True))
    return grouped, Copies([photos for photos in sets.values() if len(photos) > 1])


def _links(keys: Iterable[Hashable]) -> list[tuple[int, int]]:
    """From each photo to the first with the same key, unless it has none."""
    first: dict[Hashable, int] = {}
    pairs = ((first.setdefault(key, i), i) for i, key in enumerate(keys) if key not in (None, b""))
    return [(a, b) for a, b in pairs if a != b]


def _unlike_first(photos: list[Sample]) -> list[Sample]:
    """One photo of each label and split, then the rest."""
    kinds = list({(s.label, s.split): s for s in reversed(photos)}.values())[::-1]
    return kinds + [sample for sample in photos if sample not in kinds]
