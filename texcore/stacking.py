"""Backbone outputs for a whole data set, as tensors on disk."""

import shutil
import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from texcore.errors import DataError, PhotoError
from texcore.feature_cache import FeatureCache
from texcore.inference import Runner
from texcore.messages import track
from texcore.photos import Masked, Photo


def stack_stages(runner: Runner, photos: Sequence[Photo | Masked], progress: bool) -> list[Tensor]:
    """One tensor (N, ...) for each backbone output, mapped from a nameless temporary file.

    Raises:
        PhotoError: At the first unreadable photo.
    """
    stages: list[Tensor] = []
    rows = track(FeatureCache(runner).run(photos), "Reading photos", len(photos), show=progress)
    for index, row in enumerate(rows):
        if isinstance(row, PhotoError):
            raise row
        if not stages:
            _check_room(len(photos) * sum(values.nbytes for values in row.values))
            stages = [_mapped(len(photos), values) for values in row.values]
        for stage, values in zip(stages, row.values, strict=True):
            stage[index] = values
    return stages


def _check_room(size: int) -> None:
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise DataError(
            f"caching the backbone's output takes {size / 1e9:.1f} GB, more than is free in "
            f"{folder}; point TMPDIR at a larger disk"
        )


def _mapped(count: int, like: Tensor) -> Tensor:
    with tempfile.TemporaryFile() as file:
        memory = np.memmap(file, np.uint8, "w+", shape=count * like.nbytes)
    return torch.from_numpy(memory).view(like.dtype).view(count, *like.shape)
