"""Score a model on labelled photos."""

from dataclasses import dataclass, field
from typing import Unpack

import torch
from torch import Tensor

from texcore.data import Data, Dataset, read_dataset
from texcore.data.copies import Copies, group_copies
from texcore.errors import DataError, PhotoError, listing
from texcore.inference import Row, Runner, RunOptions
from texcore.messages import track, warn
from texcore.model import PhotoClassifier
from texcore.photos.fingerprints import fingerprints, unpack
from texcore.photos.thumbnails import read_thumbnails
from texcore.reports import Answers, Report, check_report, write_report
from texcore.scores import Scores, score_probabilities

TITLES = {"test": "The test split", "val": "The validation split", "all": "All photos"}


@dataclass(frozen=True)
class Evaluation:
    """What :func:`evaluate` found.

    Attributes:
        split: Which photos were scored: ``"test"``, ``"val"`` or ``"all"``.
        seen: How many of them the model has learnt from, or from a copy or group mate of.
            They are left out of the scores, unless there are no others.
        unfamiliar: The share of the scored photos that the model finds unfamiliar.
        answers: What a report is made of, if one was asked for.
    """

    split: str
    title: str
    scores: Scores
    unreadable: list[PhotoError]
    copies: Copies
    seen: int
    unfamiliar: float | None
    answers: Answers | None = field(repr=False)


def evaluate(
    model: PhotoClassifier,
    data: Data,
    *,
    masks: bool | None = None,
    groups: str = "auto",
    report: Report = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Score the test split of ``data``, else its validation split, else all of it.

    Unless ``masks`` is set, the data set's masks are used if the model learnt with masks. The
    other arguments are those of ``fit``.
    """
    check_report(report, overwrite)
    if masks is None and not model.config.preprocessing.masked:
        masks = False
    dataset, runner = read_dataset(data, masks, groups), Runner(model, **options)
    result = evaluate_dataset(runner, dataset, groups != "given", report is not None, progress)
    write_report(report, overwrite, model, result.answers, result.copies, result.unreadable)
    return result


def evaluate_dataset(
    runner: Runner, data: Dataset, find_copies: bool, keep_answers: bool, progress: bool
) -> Evaluation:
    model, (split, dataset, others) = runner.model, data.partition()
    if split == "all":
        dataset, others = others, dataset
    if unknown := sorted(set(dataset.classes) - set(model.classes)):
        raise DataError(
            f"the model has no class {listing(unknown)}; rename or remove them "
            f"(its classes are {listing(model.classes)})"
        )
    rows, unreadable = _answer(runner, dataset, find_copies, keep_answers, progress)
    dataset = dataset.without(unreadable)
    probabilities, unfamiliarity, *descriptors = (
        torch.stack(column) for column in zip(*(row.values for row in rows), strict=True)
    )

    everything, copies = Dataset([*dataset, *others]), Copies()
    prints = fingerprints(everything.paths)
    if find_copies:
        thumbnails = [row.thumbnail[None] for row in rows if row.thumbnail is not None]
        thumbnails.append(read_thumbnails(others.paths, runner.depth, progress)[0])
        everything, copies = group_copies(everything, torch.cat(thumbnails), prints)
        copies.announce(progress)
    del rows
    dataset = everything.subset(range(len(dataset)))
    seen = _seen(model, everything, prints)[: len(dataset)]
    title, scored = TITLES[split], seen if seen.all() else ~seen
    if seen.all():
        title += " (learnt from, so the score is too high)"
        warn("The model has learnt from all these photos or their copies; score it on new ones")
    elif seen.any():
        title += f", less {int(seen.sum())} that the model has learnt from"
        warn(f"Not scoring {int(seen.sum())} photos: the model learnt from them or their group")

    truth = dataset.targets(model.classes)[scored], dataset.groups()[scored], model.classes
    scores = score_probabilities(probabilities[scored], *truth)
    unfamiliar = None
    if model.familiarity.is_set:
        unfamiliar = float((unfamiliarity[scored] > 0).float().mean())
    answers = None
    if keep_answers:
        answers = Answers(title, scores, dataset, descriptors[0], scored, probabilities, unfamiliar)
    return Evaluation(
        split, title, scores, unreadable, copies, int(seen.sum()), unfamiliar, answers
    )


def _answer(
    runner: Runner, dataset: Dataset, thumbnails: bool, descriptors: bool, progress: bool
) -> tuple[list[Row], list[PhotoError]]:
    rows, unreadable = [], []
    results = runner.run(
        dataset.photos, lambda batch: runner.answers(batch)[: 2 + descriptors], thumbnails
    )
    for row in track(results, "Scoring photos", len(dataset), show=progress):
        if isinstance(row, PhotoError):
            warn(f"Cannot use {row}")
            unreadable.append(row)
        else:
            rows.append(row)
    if not rows:
        raise DataError("none of the photos can be read; fix the files or their paths")
    return rows, unreadable


def _seen(model: PhotoClassifier, dataset: Dataset, prints: list[bytes]) -> Tensor:
    """Which photos share a group with one that the model has learnt from."""
    known, groups = unpack(model.config.seen), dataset.groups()
    return torch.isin(groups, groups[torch.tensor([value in known for value in prints])])
