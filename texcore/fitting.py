"""The closed-form fit that both model families share."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar, Unpack, runtime_checkable

import torch
from torch import Tensor

from texcore import distributed
from texcore.checkpoints.config import MAX_CLASSES, FitRecord
from texcore.data import Data, Dataset, assign_folds, read_dataset
from texcore.data.splits import NEVER_HELD_OUT, fold_masks
from texcore.errors import DataError, InputError, PhotoError, listing
from texcore.inference import Runner, RunOptions, Step
from texcore.linear import cross_validate, fit_classifier
from texcore.messages import tell, track, warn
from texcore.model import Head, PhotoClassifier
from texcore.photos import Depth, survey
from texcore.scores import score

MAX_PHOTOS = 100_000
HEAD_BATCH = 16
TEN_FOLDS_UP_TO = 2000

M = TypeVar("M", bound=PhotoClassifier)


@runtime_checkable
class SetsPhotosAside(Protocol):
    """Such as a ``MaterialDataModule``."""

    def training_photos(self) -> tuple[Dataset, Depth]: ...


def fit_model(
    build: Callable[[Sequence[str]], M],
    data: Data | SetsPhotosAside,
    method: str,
    masks: bool | None,
    seed: int,
    progress: bool,
    **options: Unpack[RunOptions],
) -> M:
    """Adapt the head without labels, solve the classifier, and estimate its accuracy.

    Args:
        build: Makes the unfitted model for the given classes.
    """
    if not 0 <= seed < 2**63:
        raise InputError(f"the seed is {seed}; use a whole number from 0 up")
    if options.get("distributed"):
        distributed.join(options.get("device", "auto"))
    depth, unreadable = None, list[PhotoError]()
    if isinstance(data, SetsPhotosAside):
        data, depth = data.training_photos()
    dataset = read_dataset(data, masks).for_fitting()
    check_classes(dataset)
    model = build(dataset.classes)

    if depth is None:
        depth, unreadable = survey(dataset.paths, progress)
        dataset = drop_unreadable(dataset, unreadable)
    if value_range := options.get("value_range"):
        depth = Depth.fixed(value_range)
    model.remember(dataset, depth)

    x, damaged = _describe(Runner(model, **options), dataset, seed, progress)
    dataset = drop_unreadable(dataset, damaged)
    model.unreadable = unreadable + damaged
    if model.unreadable:
        warn(f"Left out {len(model.unreadable)} unreadable photos")

    _solve(model, x, dataset, method, seed, progress)
    tell(f"Cross-validated {model.estimate}", show=progress)
    return model.eval()


@torch.no_grad()
def describe_stages(
    head: Head, stages: Sequence[Tensor], rows: Tensor, device: torch.device | str = "cpu"
) -> Tensor:
    """Run ``head``, which is on ``device``, over these rows of the backbone's outputs."""
    x = torch.empty(len(rows), head.num_features)
    for out, part in zip(x.split(HEAD_BATCH), rows.split(HEAD_BATCH), strict=True):
        out.copy_(head([stage[part].to(device) for stage in stages]))
    return x


def check_classes(dataset: Dataset) -> None:
    """Refuse a data set that cannot be learnt from, or whose masks give the answer away."""
    counts = Counter(sample.label for sample in dataset)
    if not counts:
        raise DataError("there are no training photos; add a train split")
    if len(counts) == 1:
        raise DataError(
            f"found only the class {listing(counts)}; give the folder that holds one folder "
            "for each class, two or more"
        )
    if len(counts) > MAX_CLASSES or len(dataset) > MAX_PHOTOS:
        raise DataError(
            f"{len(dataset):,} photos in {len(counts):,} classes is over the limit of "
            f"{MAX_PHOTOS:,} photos and {MAX_CLASSES:,} classes; fit on a sample"
        )
    if len({(sample.label, sample.group or i) for i, sample in enumerate(dataset)}) == len(counts):
        raise DataError("every class has a single photo or group; give each at least two")
    if (masked := {sample.label for sample in dataset if sample.mask}) and counts.keys() - masked:
        raise DataError(
            f"no photo of {listing(sorted(counts.keys() - masked))} has a mask, so a mask would "
            "give the class away; add some, or pass --no-masks (masks=False)"
        )


def drop_unreadable(dataset: Dataset, errors: list[PhotoError]) -> Dataset:
    """Name and drop the photos, unless that leaves too little to learn from."""
    for error in errors:
        warn(f"Cannot use {error}")
    rest = dataset.without(errors)
    if lost := sorted(set(dataset.classes) - set(rest.classes)):
        raise DataError(f"no photo of {listing(lost)} can be read; fix the files or their paths")
    check_classes(rest)
    return rest


def _describe(
    runner: Runner, dataset: Dataset, seed: int, progress: bool
) -> tuple[Tensor, list[PhotoError]]:
    """Adapt the head on a random sample and describe every photo, in one backbone pass."""
    order = torch.randperm(len(dataset), generator=torch.Generator().manual_seed(seed)).tolist()
    photos = dataset.photos
    turns = iter(track(order, "Reading photos", len(order), show=progress))
    errors: dict[int, PhotoError] = {}

    def results(indices: list[int], step: Step) -> Iterator[tuple[int, list[Tensor]]]:
        for index, row in zip(indices, runner.run((photos[i] for i in indices), step), strict=True):
            next(turns)
            if isinstance(row, PhotoError):
                errors[index] = row
            else:
                yield index, row.values

    x = torch.empty(len(dataset), runner.head.num_features)
    head, size = runner.model.head, runner.head.adapt_photos
    if sample := dict(results(order[:size], runner.stages)):
        stages = [torch.stack(maps) for maps in zip(*sample.values(), strict=True)]
        indices = list(sample)
        del sample
        head.adapt(stages, seed)
        if runner.shared:  # unlike processors can find axes of opposite sign
            head.load_state_dict(distributed.gather(head.state_dict())[0])
        runner.refresh_head()
        rows = torch.arange(len(indices))
        x[indices] = describe_stages(runner.head, stages, rows, runner.runtime.device)
        del stages
    else:
        raise DataError(f"the photos cannot be read, as {next(iter(errors.values()))}")
    for index, (descriptor,) in results(order[size:], runner.descriptors):
        x[index] = descriptor
    next(turns, None)
    if errors:
        x = x[[i for i in range(len(x)) if i not in errors]]
    return x, [errors[i] for i in sorted(errors)]


def _solve(
    model: PhotoClassifier, x: Tensor, dataset: Dataset, method: str, seed: int, progress: bool
) -> None:
    targets, groups, blocks = dataset.targets(model.classes), dataset.groups(), model.head.blocks
    folds = assign_folds(targets, groups, 10 if len(x) <= TEN_FOLDS_UP_TO else 5, seed)
    scored = folds != NEVER_HELD_OUT
    if not scored.any():
        raise DataError("no group can be held out without emptying a class; use smaller groups")
    masks = fold_masks(folds)
    held_out = track(masks, "Cross-validating", len(masks), show=progress, unit="fold")
    predicted = cross_validate(x, targets, groups, blocks, held_out, seed)
    estimate = score(predicted[scored], targets[scored], groups[scored], model.classes)
    if unscored := [name for name in model.classes if name not in estimate.per_class]:
        warn(f"The estimate leaves out {listing(unscored)}: a class needs two photos or groups")

    weight, bias = fit_classifier(x, targets, groups, blocks, seed)
    model.classifier.load_state_dict({"weight": weight, "bias": bias})
    model.configure(
        fit=FitRecord(method=method, photos=len(x), seed=seed, folds=len(masks), estimate=estimate)
    )
