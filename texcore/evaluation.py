"""Score a model on labelled photos."""

from dataclasses import dataclass
from typing import Unpack

import torch

from texcore.data import Data, read_dataset
from texcore.errors import DataError, PhotoError, listing
from texcore.inference import Runner, RunOptions
from texcore.messages import track, warn
from texcore.model import PhotoClassifier
from texcore.scores import Scores, score


@dataclass(frozen=True)
class Evaluation:
    """``split`` says which photos were scored: ``"test"``, ``"val"`` or ``"all"``."""

    split: str
    scores: Scores
    unreadable: list[PhotoError]


def evaluate(
    model: PhotoClassifier,
    data: Data,
    *,
    masks: bool | None = None,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Score the test split of ``data``, else its validation split, else all of it.

    Unless ``masks`` is set, the data set's masks are used if the model learnt with masks.
    """
    if masks is None and not model.config.preprocessing.masked:
        masks = False
    split, dataset = read_dataset(data, masks).for_scoring()
    if unknown := sorted(set(dataset.classes) - set(model.classes)):
        raise DataError(
            f"the model has no class {listing(unknown)}; rename or remove them "
            f"(its classes are {listing(model.classes)})"
        )
    runner = Runner(model, **options)
    rows = runner.run(dataset.photos, runner.probabilities)
    predicted: dict[int, int] = {}
    unreadable = []
    for index, row in enumerate(track(rows, "Scoring photos", len(dataset), show=progress)):
        if isinstance(row, PhotoError):
            warn(f"Cannot use {row}")
            unreadable.append(row)
        else:
            predicted[index] = int(row.values[0].argmax())
    if not predicted:
        raise DataError("none of the photos can be read; fix the files or their paths")
    read = dataset.subset(predicted)
    labels = torch.tensor(list(predicted.values()))
    scores = score(labels, read.targets(model.classes), read.groups(), model.classes)
    return Evaluation(split, scores, unreadable)
