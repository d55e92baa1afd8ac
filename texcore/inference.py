"""Stream photos through a model, on threads and in input order."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, Unpack

import torch
from torch import Tensor

from texcore import distributed
from texcore.errors import PhotoError
from texcore.parallel import THREADS, attempt, chunks, read_ahead
from texcore.photos import Depth, Masked, Photo, ValueRange, path_of, read_masked
from texcore.photos.thumbnails import thumbnail
from texcore.runtime import Runtime

if TYPE_CHECKING:
    from texcore.model import PhotoClassifier

CLOSE_CALL = 0.2  # between the two best logits; bf16 seldom moves their gap by more

T = TypeVar("T")
Step = Callable[..., list[Tensor]]


class RunOptions(TypedDict, total=False):
    """Keywords of everything that runs a model on photos.

    Attributes:
        device: ``"auto"`` (the model's GPU, else any CUDA device, else the CPU) or a device.
        precision: ``"auto"``, ``"fp32"``, ``"bf16"`` or ``"fp16"``, for the backbone.
        batch_size: 4 on a CPU and 64 on a GPU, unless set.
        value_range: Black and white for deep photos, in place of the model's.
        distributed: Share the photos among the processes that torchrun or SLURM started.
            Each must make the same call, and each gets every result.
    """

    device: str | torch.device
    precision: str
    batch_size: int | None
    value_range: ValueRange | None
    distributed: bool


class Guess(NamedTuple):
    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    """The answer for one photo.

    Attributes:
        path: None for an image or array held in memory.
        top: The likeliest classes, best first.
        unfamiliar: Whether the photo is unlike the training photos, so that the label may
            mean nothing. None if the model has no threshold for that.
        unfamiliarity: The score behind it, which is above zero for an unfamiliar photo.
    """

    path: str | None
    label: str
    probability: float
    top: tuple[Guess, ...]
    unfamiliar: bool | None = None
    unfamiliarity: float | None = None


class Row(NamedTuple):
    """One photo's share of a batch's output."""

    path: str | None
    values: list[Tensor]
    thumbnail: Tensor | None = None


class Runner:
    """A model set up for inference, leaving the caller's own untouched."""

    def __init__(self, model: "PhotoClassifier", **options: Unpack[RunOptions]) -> None:
        if unknown := options.keys() - RunOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        device, home = options.get("device", "auto"), model.classifier.weight.device
        self.shared = options.get("distributed", False)
        if self.shared:
            distributed.join(device)
        self.runtime = Runtime.choose(
            home if device == "auto" and home.type != "cpu" else device,
            options.get("precision", "auto"),
            options.get("batch_size"),
        )
        automatic = options.get("precision", "auto") == "auto"
        self.rechecks = automatic and self.runtime.dtype != torch.float32
        value_range = options.get("value_range")
        self.depth = Depth.fixed(value_range) if value_range else model.config.preprocessing.depth
        self.model = model
        self._backbone = self.runtime.twin(model.backbone, reduced=True)
        self._local = threading.local()
        self._local.backbone = self._backbone
        self.refresh_head()

    def refresh_head(self) -> None:
        """Pick up changes to the model's head and what follows it."""
        self.head = self.runtime.twin(self.model.head, reduced=False)
        self.classifier = self.runtime.twin(self.model.classifier, reduced=False)
        self.familiarity = self.runtime.twin(self.model.familiarity, reduced=False)

    def stages(self, batch: Tensor) -> list[Tensor]:
        batch = batch.to(self.runtime.device)
        if batch.ndim == 4:
            batch = batch.contiguous(memory_format=torch.channels_last)
        if not hasattr(self._local, "backbone"):  # some keep their outputs in themselves
            self._local.backbone = self.runtime.twin(self._backbone, reduced=True)
        with self.runtime.autocast():
            stages = self._local.backbone(batch)
        # Autocast leaves some maps in fp32, which would double their size in a cache.
        return [stage.to(self.runtime.dtype) if stage.ndim == 4 else stage for stage in stages]

    def descriptors(self, batch: Tensor) -> list[Tensor]:
        return self.describe(*self.stages(batch))

    def describe(self, *stages: Tensor) -> list[Tensor]:
        """Descriptors and appearances."""
        placed = [stage.to(self.runtime.device) for stage in stages]
        return [self.head(placed), self.head.appearance(placed)]

    def answers(self, batch: Tensor) -> list[Tensor]:
        """Probabilities, unfamiliarity and descriptors.

        Under automatic precision, a close call is decided again in fp32.
        """
        descriptors, appearances = self.descriptors(batch)
        logits = self.classifier(descriptors)
        if self.rechecks and logits.shape[1] > 1:
            best, second = logits.topk(2).values.T
            close = (best - second < CLOSE_CALL).cpu()
            if close.any():
                descriptors[close] = self.head(self._exact.stages(batch[close]))
                logits = self.classifier(descriptors)
        return [logits.softmax(1), self.familiarity(descriptors, appearances, logits), descriptors]

    @cached_property
    def _exact(self) -> "Runner":
        return Runner(self.model, device=self.runtime.device, precision="fp32")

    def run(
        self, photos: Iterable[Photo | Masked], step: Step, thumbnails: bool = False
    ) -> Iterator[Row | PhotoError]:
        """Yield each photo's rows of ``step(batch)``, on the CPU, or its error."""
        return self.stream(
            photos, lambda photo: self.prepare(photo, thumbnails), lambda rows: compute(rows, step)
        )

    def prepare(self, photo: Photo | Masked, thumbnails: bool) -> Row:
        image, mask = read_masked(photo, self.depth, self.model.min_side)
        small = thumbnail(image) if thumbnails else None
        return Row(path_of(photo), [self.model.encode(image, mask)], small)

    def stream(
        self,
        photos: Iterable[Photo | Masked],
        prepare: Callable[[Photo | Masked], T],
        finish: Callable[[list[T | PhotoError]], list[Row | PhotoError]],
    ) -> Iterator[Row | PhotoError]:
        """``prepare`` each photo and ``finish`` each batch, in this process or in its peers."""
        size = self.runtime.batch_size
        rank, processes = (distributed.rank(), distributed.world_size()) if self.shared else (0, 1)
        # Whole batches go to the processes in turn, so they hold the same photos as with one.
        mine = islice(chunks(photos, size), rank, None, processes)
        apart = self.runtime.device.type == "cpu" and self.model.copies_freely
        cores = torch.get_num_threads() if apart else 1
        first = list(islice(mine, cores))
        batches = chain(first, mine)
        finished: Iterator[Any]
        if len(first) == cores > 1:  # a batch for each core beats all cores on each batch

            def work(batch: list[Photo | Masked]) -> list[Row | PhotoError]:
                return finish([attempt(prepare, photo) for photo in batch])

            finished = (rows for _, rows in read_ahead(work, batches, 2 * cores, cores))
        else:
            prepared = read_ahead(prepare, chain.from_iterable(batches), size + 2 * THREADS)
            finished = map(finish, chunks((item for _, item in prepared), size))
        while True:
            rows: list[Row | PhotoError] = next(finished, [])
            if processes > 1:
                rows = [row for part in distributed.gather(rows) for row in part]
            if not rows:
                return
            yield from rows


@torch.no_grad()
def compute(batch: Sequence[Row | PhotoError], step: Step) -> list[Row | PhotoError]:
    """Replace the rows' values with their share of what ``step`` makes of them, stacked."""
    columns = list(zip(*(item.values for item in batch if isinstance(item, Row)), strict=True))
    outputs = [output.cpu() for output in step(*map(torch.stack, columns))] if columns else []
    # A view would keep, and send to other processes, the whole batch's memory.
    rows = ([values.clone() for values in row] for row in zip(*outputs, strict=True))
    return [item._replace(values=next(rows)) if isinstance(item, Row) else item for item in batch]
