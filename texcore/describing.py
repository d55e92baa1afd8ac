"""One pass of the backbone over a data set, which also adapts the head."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from texcore import distributed
from texcore.data import Dataset
from texcore.errors import DataError, PhotoError
from texcore.feature_cache import FeatureCache
from texcore.inference import Runner, Step
from texcore.messages import track
from texcore.model import Head
from texcore.photos.thumbnails import blank_thumbnails

HEAD_BATCH = 16
FULL_PRECISION_UP_TO = 10_000  # photos; beyond, their descriptors are most of the memory


class Described(NamedTuple):
    """A row for each photo that could be read, and the errors of the others."""

    descriptors: Tensor
    appearances: Tensor
    thumbnails: Tensor
    errors: list[PhotoError]


@torch.no_grad()
def describe_stages(
    head: Head, stages: Sequence[Tensor], rows: Tensor, device: torch.device | str = "cpu"
) -> Tensor:
    """Run ``head``, which is on ``device``, over these rows of the backbone's outputs."""
    x = torch.empty(len(rows), head.num_features)
    for out, part in zip(x.split(HEAD_BATCH), rows.split(HEAD_BATCH), strict=True):
        out.copy_(head([stage[part].to(device) for stage in stages]))
    return x


def adapt_and_describe(runner: Runner, dataset: Dataset, seed: int, progress: bool) -> Described:
    """Adapt the head on a random sample, without labels, and describe every photo."""
    order = torch.randperm(len(dataset), generator=torch.Generator().manual_seed(seed)).tolist()
    photos, thumbnails = dataset.photos, blank_thumbnails(len(dataset))
    turns = iter(track(order, "Reading photos", len(order), show=progress))
    errors: dict[int, PhotoError] = {}
    cache, device = FeatureCache(runner), runner.runtime.device

    def results(indices: list[int], step: Step | None) -> Iterator[tuple[int, list[Tensor]]]:
        rows = cache.run((photos[i] for i in indices), step)
        for index, row in zip(indices, rows, strict=True):
            next(turns)
            if isinstance(row, PhotoError):
                errors[index] = row
            else:
                assert row.thumbnail is not None
                thumbnails[index] = row.thumbnail
                yield index, row.values

    dtype = torch.float16 if len(dataset) > FULL_PRECISION_UP_TO else torch.float32
    x = torch.empty(len(dataset), runner.head.num_features, dtype=dtype)
    appearances = torch.empty(len(dataset), runner.head.appearance_size)
    head, size = runner.model.head, runner.head.adapt_photos
    if sample := dict(results(order[:size], None)):
        stages = [torch.stack(maps) for maps in zip(*sample.values(), strict=True)]
        indices = list(sample)
        del sample
        head.adapt(stages, seed)
        if runner.shared:  # unlike processors can find axes of opposite sign
            head.load_state_dict(distributed.gather(head.state_dict())[0])
        runner.refresh_head()
        rows = torch.arange(len(indices))
        x[indices] = describe_stages(runner.head, stages, rows, device).to(x)
        appearances[indices] = head.appearance(stages)
        del stages
    else:
        raise DataError(f"the photos cannot be read, as {next(iter(errors.values()))}")
    for index, values in results(order[size:], runner.describe):
        x[index], appearances[index] = values
    next(turns, None)
    if errors:
        read = [i for i in range(len(x)) if i not in errors]
        x, appearances, thumbnails = _compacted(x, read), appearances[read], thumbnails[read]
    return Described(x, appearances, thumbnails, [errors[i] for i in sorted(errors)])


def _compacted(x: Tensor, rows: list[int]) -> Tensor:
    """``x[rows]``, for rising rows, without a second copy of ``x``."""
    for place, row in enumerate(rows):
        x[place] = x[row]
    return x[: len(rows)]
