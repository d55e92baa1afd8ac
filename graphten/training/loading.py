"""Batches that depend only on the seed and the epoch, and count each photo once."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.utils.data import Dataset, DistributedSampler
from torchvision import tv_tensors
from torchvision.transforms import v2

from graphten.config import ImagePreprocessing
from graphten.preprocessing import to_tensor
from texcore.photos import Masked, Photo, read_masked

PADDING = -1
"""The target of a photo that is there only to give every process the same number of batches."""

Augmentation: TypeAlias = Callable[..., Any]


def default_augmentation(size: int) -> Augmentation:
    """Mild, since colour can name a material and a defect can lie at the edge."""

    return v2.Compose(
        [
            v2.Resize((size * 5 // 4,) * 2, v2.InterpolationMode.BICUBIC),
            v2.RandomResizedCrop(size, (0.8, 1), (0.9, 1.1), v2.InterpolationMode.BICUBIC),
            v2.RandomHorizontalFlip(),
        ]
    )


class Draw(NamedTuple):
    photo: int
    seed: int
    padding: bool


class EpochSampler(DistributedSampler[Draw]):
    """Marks the padding that Lightning's own sampler would pass off as more photos."""

    def __init__(self, count: int, processes: int, rank: int, shuffle: bool, seed: int) -> None:
        super().__init__(range(count), processes, rank, shuffle, seed)  # type: ignore[arg-type]
        self.count = count

    def __iter__(self) -> Iterator[Draw]:
        generator = torch.Generator().manual_seed(hash((self.seed, self.epoch)) % 2**63)
        order = torch.arange(self.count)
        if self.shuffle:
            order = torch.randperm(self.count, generator=generator)
        seeds = torch.randint(2**62, (self.count,), generator=generator)
        total = math.ceil(self.count / self.num_replicas) * self.num_replicas
        for place in range(self.rank, total, self.num_replicas):
            photo = int(order[place % self.count])
            yield Draw(photo, int(seeds[photo]), place >= self.count)


class PhotoInputs:
    """Decodes a photo each time it is drawn."""

    def __init__(
        self,
        photos: Sequence[Photo | Masked],
        spec: ImagePreprocessing,
        augmentation: Augmentation | None,
    ) -> None:
        self.photos, self.spec, self.augmentation = photos, spec, augmentation

    def __call__(self, draw: Draw) -> Tensor:
        image, mask = read_masked(self.photos[draw.photo], self.spec.depth, 2 * self.spec.size)
        if self.augmentation is not None:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(draw.seed)
                if mask is None:
                    image = self.augmentation(image.convert("RGB"))
                else:
                    image, moved = self.augmentation(image.convert("RGB"), tv_tensors.Mask(mask))
                    mask = v2.functional.to_pil_image(moved)
        return to_tensor(image, mask, self.spec)


class CachedInputs(NamedTuple):
    """Looks up the frozen backbone's outputs."""

    stages: list[Tensor]

    def __call__(self, draw: Draw) -> list[Tensor]:
        return [stage[draw.photo] for stage in self.stages]


class Examples(Dataset[tuple[Any, int]]):
    def __init__(self, inputs: PhotoInputs | CachedInputs, targets: Tensor) -> None:
        self.inputs, self.targets = inputs, targets

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, draw: Draw) -> tuple[Any, int]:
        return self.inputs(draw), PADDING if draw.padding else int(self.targets[draw.photo])
