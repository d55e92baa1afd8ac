"""Labelled photos for a Lightning ``Trainer``."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from lightning import LightningDataModule
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.utils.data import DataLoader

from graphten.backbones import checksum
from graphten.config import ImagePreprocessing
from graphten.model import GraphTEN
from graphten.names import DEFAULT_SIZE
from graphten.training import loading
from texcore import distributed
from texcore.data import Data, Dataset, Sample, assign_folds, read_dataset
from texcore.data.copies import Copies, group_copies
from texcore.data.splits import fold_masks
from texcore.errors import DataError, InputError, PhotoError, listing
from texcore.fitting import check_classes, drop_unreadable
from texcore.inference import Runner
from texcore.messages import warn
from texcore.photos import Depth, ValueRange, survey
from texcore.photos.fingerprints import fingerprints, unpack
from texcore.photos.thumbnails import read_thumbnails
from texcore.stacking import stack_stages


class _Checked(NamedTuple):
    train: Dataset
    val: Dataset
    test: Dataset
    depth: Depth
    unreadable: list[PhotoError]
    copies: Copies


class MaterialDataModule(LightningDataModule):
    """Training, validation and test photos, in batches of ``(inputs, targets)``.

    Photos are prepared for the model that the trainer holds, or else as for ImageNet. If that
    model's backbone is frozen, the inputs are its outputs, computed once and not augmented.

    Args:
        data: A folder of class folders, a folder of splits, or a CSV.
        val_fraction: Without a validation split, about this share of each class is set aside,
            in whole groups.
        augment: True for mild crops and flips, False for none, or a torchvision v2 transform
            from a PIL image to a PIL image.
        masks: Whether to use the data set's masks; by default, those that a CSV lists.
        groups: As for :func:`graphten.fit`. A photo of a given validation or test split that
            copies one of an earlier split is left out.
        value_range: Black and white for deep photos.
    """

    def __init__(
        self,
        data: Data,
        *,
        batch_size: int = 16,
        val_fraction: float = 0.2,
        augment: bool | loading.Augmentation = True,
        masks: bool | None = None,
        groups: str = "auto",
        value_range: ValueRange | None = None,
        num_workers: int = 0,
        seed: int = 0,
        progress: bool = True,
    ) -> None:
        super().__init__()
        if not 0 < val_fraction <= 0.5:
            raise InputError(f"val_fraction is {val_fraction}; it must be above 0 and at most 0.5")
        self.dataset = read_dataset(data, masks, groups)
        self.batch_size, self.num_workers = batch_size, num_workers
        self.val_fraction, self.augment, self.value_range = val_fraction, augment, value_range
        self.groups, self.seed, self.progress = groups, seed, progress
        self._cached: dict[str, tuple[object, loading.CachedInputs]] = {}
        self._seen = ""
        check_classes(self._split("train"))

    @property
    def classes(self) -> list[str]:
        return self._checked.train.classes

    @property
    def unreadable(self) -> list[PhotoError]:
        return self._checked.unreadable

    @property
    def train_set(self) -> Dataset:
        return self._checked.train

    @property
    def val_set(self) -> Dataset:
        return self._checked.val

    @property
    def test_set(self) -> Dataset:
        return self._checked.test

    @property
    def copies(self) -> Copies:
        return self._checked.copies

    def training_photos(self) -> tuple[Dataset, Depth]:
        """What :func:`graphten.fit` may see, and the range of deep photos."""
        return self.train_set, self._checked.depth

    def keep_out_of_validation(self, model: GraphTEN) -> None:
        """Drop the validation photos that ``model`` has already learnt from."""
        if model.config.seen == self._seen:
            return
        seen, val = unpack(model.config.seen), self.val_set
        fresh = val.subset(i for i, f in enumerate(fingerprints(val.paths)) if f not in seen)
        if not fresh:
            raise DataError(
                "the model has already learnt from every validation photo; start from "
                "fit(datamodule), which sees only the training photos"
            )
        if len(fresh) < len(val):
            warn(f"Not validating on {len(val) - len(fresh)} photos that the model has learnt from")
            self._checked = self._checked._replace(val=fresh)
            self._cached.pop("val", None)
        self._seen = model.config.seen

    def train_dataloader(self) -> DataLoader[Any]:
        return self._loader("train", self.train_set)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._loader("val", self.val_set)

    def test_dataloader(self) -> DataLoader[Any]:
        if not self.test_set:
            raise DataError("there are no test photos; add a test folder or a split column")
        return self._loader("test", self.test_set)

    def _split(self, name: str) -> Dataset:
        return Dataset(sample for sample in self.dataset if sample.split == name)

    @cached_property
    def _checked(self) -> _Checked:
        """Decode every photo once, so that none fails in the middle of an epoch."""
        train, val, test = (self._split(name) for name in ("train", "val", "test"))
        if shared := {s.group for s in train if s.group} & {s.group for s in val}:
            raise DataError(f"the groups {listing(sorted(shared))} are in both train and val")
        usable = Dataset(sample for sample in self.dataset if sample.split != "test")
        depth = Depth.fixed(self.value_range) if self.value_range else survey(usable.paths)[0]
        thumbnails, unreadable = read_thumbnails(usable.photos, depth, self.progress)
        failed = {error.path for error in unreadable}
        thumbnails = thumbnails[[i for i, s in enumerate(usable) if str(s.path) not in failed]]
        photos, copies = Dataset([*drop_unreadable(usable, unreadable), *test]), Copies()
        if unreadable:
            warn(f"Left out {len(unreadable)} unreadable photos")
        if self.groups != "given":
            thumbnails = torch.cat([thumbnails, read_thumbnails(test.paths, depth, False)[0]])
            photos, copies = group_copies(photos, thumbnails, fingerprints(photos.paths))
            copies.announce(self.progress)

        train, val, test = (
            photos.where(sample.split == name for sample in photos)
            for name in ("train", "val", "test")
        )
        val, test = _apart(val, train, "validation"), _apart(test, [*train, *val], "test")
        if not val:
            train, val = self._set_aside(train)
        return _Checked(train, val, test, depth, unreadable, copies)

    def _set_aside(self, photos: Dataset) -> tuple[Dataset, Dataset]:
        targets, folds = photos.targets(photos.classes), round(1 / self.val_fraction)
        options = fold_masks(assign_folds(targets, photos.groups(), folds, self.seed))
        if not options:
            raise DataError(
                "no group can be set aside for validation; add photos that are no copies of these"
            )
        held = max(options, key=lambda fold: len(targets[fold].unique()))
        val = Dataset(replace(sample, split="val") for sample in photos.where(held.tolist()))
        return photos.where((~held).tolist()), val

    def _loader(self, name: str, dataset: Dataset) -> DataLoader[Any]:
        module = self.trainer and self.trainer.lightning_module
        model = getattr(module, "model", None)
        model = model if isinstance(model, GraphTEN) else None
        classes = model.classes if model else self.classes
        if unknown := sorted(set(dataset.classes) - set(classes)):
            raise DataError(f"the {name} photos have classes the model lacks: {listing(unknown)}")

        inputs: loading.PhotoInputs | loading.CachedInputs
        if model and name != "test" and getattr(module, "frozen_backbone", False):
            inputs, workers = self._cached_inputs(name, dataset, model), 0
        else:
            inputs, workers = self._photo_inputs(name, dataset, model), self.num_workers
        place = (distributed.world_size(), distributed.rank()) if self.trainer else (1, 0)
        return DataLoader(
            loading.Examples(inputs, dataset.targets(classes)),
            self.batch_size,
            sampler=loading.EpochSampler(len(dataset), *place, name == "train", self.seed),
            num_workers=workers,
            persistent_workers=workers > 0,
        )

    def _photo_inputs(
        self, name: str, dataset: Dataset, model: GraphTEN | None
    ) -> loading.PhotoInputs:
        spec = (
            model.config.preprocessing
            if model
            else ImagePreprocessing(
                size=DEFAULT_SIZE,
                mean=IMAGENET_DEFAULT_MEAN,
                std=IMAGENET_DEFAULT_STD,
                depth=self._checked.depth,
            )
        )
        augment = self.augment if name == "train" else False
        if augment is True:
            augment = loading.default_augmentation(spec.size)
        return loading.PhotoInputs(dataset.photos, spec, augment or None)

    def _cached_inputs(self, name: str, dataset: Dataset, model: GraphTEN) -> loading.CachedInputs:
        assert self.trainer
        precision = {"bf16": "bf16", "16": "fp16"}.get(self.trainer.precision.split("-")[0], "fp32")
        # Another model, or this one after its backbone was trained, has other outputs.
        key = checksum(model.backbone), model.config.preprocessing, precision
        if name not in self._cached or self._cached[name][0] != key:
            runner = Runner(
                model,
                device=self.trainer.strategy.root_device,
                precision=precision,
                distributed=self.trainer.world_size > 1,
            )
            with torch.inference_mode(False):  # Trainer.validate may be the first to ask
                stages = stack_stages(runner, dataset.photos, self.progress)
            self._cached[name] = key, loading.CachedInputs(stages)
        return self._cached[name][1]


def _apart(photos: Dataset, earlier: Iterable[Sample], name: str) -> Dataset:
    """Without those whose group has a photo in ``earlier``."""
    taken = {sample.group for sample in earlier if sample.group}
    kept = photos.where(sample.group not in taken for sample in photos)
    if len(kept) < len(photos):
        warn(f"Left out {len(photos) - len(kept)} {name} photos whose group is in another split")
    return kept
