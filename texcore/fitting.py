"""The closed-form fit that both model families share."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar, Unpack, runtime_checkable

import torch
from torch import Tensor

from texcore import distributed
from texcore.checkpoints.config import MAX_CLASSES, FitRecord
from texcore.data import Data, Dataset, assign_folds, read_dataset
from texcore.data.copies import group_copies
from texcore.data.splits import NEVER_HELD_OUT, fold_masks
from texcore.describing import adapt_and_describe
from texcore.errors import DataError, InputError, PhotoError, listing
from texcore.inference import Runner, RunOptions
from texcore.linear import cross_validate, fit_classifier
from texcore.messages import tell, track, warn
from texcore.model import PhotoClassifier
from texcore.photos import Depth, survey
from texcore.photos.fingerprints import fingerprints
from texcore.photos.thumbnails import read_thumbnails
from texcore.reports import Answers, Report, check_report, write_report
from texcore.scores import Scores, score_probabilities

MAX_PHOTOS = 100_000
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
    *,
    masks: bool | None,
    groups: str,
    report: Report,
    overwrite: bool,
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
    check_report(report, overwrite)
    if options.get("distributed"):
        distributed.join(options.get("device", "auto"))
    depth, unreadable = None, list[PhotoError]()
    if isinstance(data, SetsPhotosAside):
        (data, depth), groups = data.training_photos(), "given"
    _, held_out, dataset = read_dataset(data, masks, groups).partition()
    check_classes(dataset)
    model = build(dataset.classes)

    if depth is None:
        depth, unreadable = survey(dataset.paths, progress)
        dataset = drop_unreadable(dataset, unreadable)
    if value_range := options.get("value_range"):
        depth = Depth.fixed(value_range)
    prints = dict(zip(dataset.paths, fingerprints(dataset.paths), strict=True))
    model.remember(dataset, depth, list(prints.values()))

    runner = Runner(model, **options)
    x, appearances, thumbnails, damaged = adapt_and_describe(runner, dataset, seed, progress)
    dataset = drop_unreadable(dataset, damaged)
    model.unreadable = unreadable + damaged
    if model.unreadable:
        warn(f"Left out {len(model.unreadable)} unreadable photos")

    if groups != "given":
        grouped, model.copies = group_copies(
            Dataset([*dataset, *held_out]),
            torch.cat([thumbnails, read_thumbnails(held_out.paths, depth, progress)[0]]),
            [*(prints[path] for path in dataset.paths), *fingerprints(held_out.paths)],
        )
        dataset = grouped.subset(range(len(dataset)))
        model.copies.announce(progress)
    del thumbnails

    answers = _solve(model, x, appearances, dataset, method, seed, progress)
    tell(f"Cross-validated {model.estimate}", show=progress and answers is not None)
    write_report(report, overwrite, model, answers, model.copies, model.unreadable)
    return model.eval()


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


def _solve(
    model: PhotoClassifier,
    x: Tensor,
    appearances: Tensor,
    dataset: Dataset,
    method: str,
    seed: int,
    progress: bool,
) -> Answers | None:
    """Set the classifier, the threshold and the record, and return the held-out answers."""
    targets, groups, blocks = dataset.targets(model.classes), dataset.groups(), model.head.blocks
    solution = fit_classifier(x, targets, groups, blocks, seed)
    model.classifier.set(solution)
    folds = assign_folds(targets, groups, 10 if len(x) <= TEN_FOLDS_UP_TO else 5, seed)
    masks, scored = fold_masks(folds), folds != NEVER_HELD_OUT
    record = FitRecord(method=method, photos=len(x), seed=seed, folds=len(masks), estimate=None)
    if not masks:
        warn("There is no estimate: each class is one group, or copies of one photo; add others")
        model.configure(fit=record)
        return None

    def scores_of(logits: Tensor) -> Scores:
        truth = targets[scored], groups[scored], model.classes
        return score_probabilities(logits[scored].softmax(1), *truth)

    held_out = track(masks, "Cross-validating", len(masks), show=progress, unit="fold")
    raw, logits = cross_validate(x, targets, groups, blocks, held_out, seed)
    estimate = scores_of(logits)
    if unscored := [name for name in model.classes if name not in estimate.per_class]:
        warn(f"The estimate leaves out {listing(unscored)}: a class needs two photos or groups")
    index = model.head.probe_block
    probe = None if index is None else estimate
    if index is not None and len(blocks) > 1:
        columns = x[:, model.head.columns(index)]
        probe = scores_of(cross_validate(columns, targets, groups, [blocks[index]], masks, seed)[1])
    model.configure(fit=record.model_copy(update={"estimate": estimate}), probe=probe)

    model.familiarity.learn(x, appearances, targets, masks, solution.calibration.logits(raw))
    title = f"{len(masks)}-fold cross-validation"
    return Answers(title, estimate, dataset, x, scored, logits.softmax(1))
