"""What every model is: photo → backbone → head → descriptor → linear classifier."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar, Unpack

import torch
from PIL import Image
from torch import Tensor, nn

from texcore.checkpoints.config import Config, validating
from texcore.checkpoints.hub import push
from texcore.checkpoints.storage import write_checkpoint
from texcore.data import Dataset
from texcore.data.copies import Copies
from texcore.errors import InputError, PhotoError
from texcore.familiarity import Familiarity
from texcore.inference import Guess, Prediction, Row, Runner, RunOptions
from texcore.linear import Block, LinearClassifier
from texcore.maps import MaterialMap, Tiling, map_materials
from texcore.messages import is_main_process, warn
from texcore.photos import Depth, Masked, Photo, Photos, each_photo, read_masked
from texcore.photos.fingerprints import fingerprints, pack, unpack
from texcore.photos.masks import Masks, with_masks
from texcore.photos.reading import typical_side
from texcore.scores import Scores

T = TypeVar("T")


class Head(nn.Module, ABC):
    """Turns a backbone's list of outputs into descriptors of shape (B, D)."""

    blocks: list[Block]
    probe_block: int | None = None
    """Which of the blocks a linear probe would use alone."""
    appearance_size = 0
    adapt_photos = 256
    """How many photos :meth:`adapt` wants at most. Their backbone outputs are held in memory."""

    @abstractmethod
    def adapt(self, stages: Sequence[Tensor], seed: int) -> None:
        """Set the weights from the backbone's outputs for some photos, without labels."""

    def appearance(self, stages: Sequence[Tensor]) -> Tensor:
        """(B, ``appearance_size``): colour, sharpness and the like, which classes may ignore."""
        return stages[0].new_zeros(len(stages[0]), 0)

    def columns(self, block: int) -> slice:
        start = sum(earlier.size for earlier in self.blocks[:block])
        return slice(start, start + self.blocks[block].size)

    @property
    def num_features(self) -> int:
        return sum(block.size for block in self.blocks)


class PhotoClassifier(nn.Module, ABC):
    """The base of both model families.

    Attributes:
        unreadable: The photos that the fit which made this model left out. Never saved.
        copies: The copies that it found. Never saved.
        home: The folder it was last loaded from or saved to. Edits to the card there are kept.
    """

    def __init__(self, config: Config, backbone: nn.Module, head: Head) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone
        self.head = head
        self.classifier = LinearClassifier(head.num_features, len(config.classes))
        self.familiarity = Familiarity(
            head.columns(head.probe_block or 0), head.appearance_size, len(config.classes)
        )
        self.unreadable: list[PhotoError] = []
        self.copies = Copies()
        self.home: Path | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.config.classes)

    @property
    def estimate(self) -> Scores | None:
        """The cross-validated scores of the fit, if there was one."""
        return self.config.fit.estimate if self.config.fit else None

    def configure(self, **changes: object) -> None:
        """Replace fields of the config that do not alter the network's shape."""
        with validating("invalid setting"):
            self.config = type(self.config).model_validate({**dict(self.config), **changes})

    def reset_classifier(self, classes: Sequence[str]) -> None:
        """Start an untrained classifier for other classes."""
        self.configure(classes=tuple(classes), fit=None, probe=None, training=None)
        head, like = self.head, self.classifier.weight
        self.classifier = LinearClassifier(head.num_features, len(classes)).to(like)
        self.familiarity = Familiarity(
            self.familiarity.columns, head.appearance_size, len(classes)
        ).to(like)

    @property
    def min_side(self) -> int | None:
        """How far a large JPEG may be shrunk while it is decoded; None for not at all."""
        return None

    @property
    def copies_freely(self) -> bool:
        """Whether copies of the backbone may run side by side on threads."""
        return False

    def stage_settings(self) -> object:
        """All that decides the backbone's outputs for a photo, or None if that is not known."""
        return None

    @abstractmethod
    def encode(self, image: Image.Image, mask: Image.Image | None) -> Tensor:
        """:meth:`transform`, for a decoded photo."""

    def transform(self, photo: Photo, mask: Photo | None = None) -> Tensor:
        """One photo as a tensor of fixed shape. The model takes a stack of these."""
        item = photo if mask is None else Masked(photo, mask)
        return self.encode(*read_masked(item, self.config.preprocessing.depth, self.min_side))

    def forward_features(self, batch: Tensor) -> list[Tensor]:
        stages: list[Tensor] = self.backbone(batch)
        return stages

    def forward_head(self, stages: Sequence[Tensor], pre_logits: bool = False) -> Tensor:
        descriptors: Tensor = self.head(stages)
        return descriptors if pre_logits else self.classifier(descriptors)

    def forward(self, batch: Tensor) -> Tensor:
        """Logits of shape (B, classes)."""
        return self.forward_head(self.forward_features(batch))

    def predict(
        self, photos: Photos, top: int = 3, masks: Masks = None, **options: Unpack[RunOptions]
    ) -> list[Prediction]:
        """One prediction for each photo, in order.

        Args:
            photos: Files, folders, PIL images, arrays or tensors; one, or an iterable.
            top: How many classes to list in ``Prediction.top``.
            masks: One for each photo, in the same order. None stands for the whole photo.

        Raises:
            PhotoError: At the first unreadable photo. :meth:`predict_stream` carries on.
        """
        return list(_raising(self.predict_stream(photos, top, masks, **options)))

    def predict_stream(
        self, photos: Photos, top: int = 3, masks: Masks = None, **options: Unpack[RunOptions]
    ) -> Iterator[Prediction | PhotoError]:
        """Like :meth:`predict`, but lazy, and an unreadable photo yields its error."""
        if top < 1:
            raise InputError(f"top is {top}; it must be at least 1")
        runner = Runner(self, **options)
        rows = runner.run(self.inputs(photos, masks), runner.answers)
        return (row if isinstance(row, PhotoError) else self._prediction(row, top) for row in rows)

    def embed(self, photos: Photos, masks: Masks = None, **options: Unpack[RunOptions]) -> Tensor:
        """Descriptors of shape (N, D), on the CPU. Takes and raises as :meth:`predict` does."""
        runner = Runner(self, **options)
        results = runner.run(self.inputs(photos, masks), runner.descriptors)
        rows = [row.values[0] for row in _raising(results)]
        return torch.stack(rows) if rows else torch.empty(0, self.head.num_features)

    def inputs(self, photos: Photos, masks: Masks) -> Iterable[Photo | Masked]:
        """Unroll folders and batches, and pair each photo with its mask."""
        if masks is not None:
            return with_masks(photos, masks)
        if self.config.preprocessing.masked:
            warn("This model learnt from masked photos, and may do worse without masks")
        return each_photo(photos)

    def map(
        self, photo: Photo, size: int | None = None, **options: Unpack[RunOptions]
    ) -> MaterialMap:
        """Which material is where.

        Args:
            size: The photo's shorter side is scaled to this. By default its pixels are seen at
                the scale at which those of the training photos were.
        """
        return map_materials(Runner(self, **options), photo, size)

    def tiling(self, short_side: int) -> Tiling:
        """How :meth:`map` scales and cuts a photo."""
        raise NotImplementedError

    def window_logits(self, runner: Runner, tile: Image.Image) -> Tensor:
        """(classes, rows, columns), of windows that are centred on an even grid over ``tile``."""
        raise NotImplementedError

    def remember(self, dataset: Dataset, depth: Depth, seen: Sequence[bytes] = ()) -> None:
        """Note how the training photos are read, and their fingerprints (``seen``, if at hand)."""
        update = {
            "depth": depth,
            "masked": any(sample.mask for sample in dataset),
            "photo_side": typical_side(dataset.paths),
        }
        self.configure(
            preprocessing=self.config.preprocessing.model_copy(update=update),
            seen=pack({*unpack(self.config.seen), *(seen or fingerprints(dataset.paths))}),
        )

    def save_pretrained(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a self-contained checkpoint. If interrupted, an older one there stays whole."""
        write_checkpoint(Path(folder), self.config, self.state_dict(), overwrite, self.home)
        self.home = Path(folder).absolute()

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload a self-contained checkpoint in one commit, and return the commit's address.

        Args:
            private: Must be False to create a public repo, or to push to one.
            token: In place of the one from ``hf auth login`` or ``HF_TOKEN``.
        """
        if not is_main_process():
            return ""
        with tempfile.TemporaryDirectory() as folder:
            write_checkpoint(Path(folder), self.config, self.state_dict(), False, self.home)
            return push(Path(folder), self.config, repo_id, private, token)

    def _prediction(self, row: Row, top: int) -> Prediction:
        probabilities, indices = row.values[0].topk(min(top, len(self.config.classes)))
        guesses = tuple(
            Guess(self.config.classes[index], probability)
            for index, probability in zip(indices.tolist(), probabilities.tolist(), strict=True)
        )
        if not self.familiarity.is_set:
            return Prediction(row.path, *guesses[0], guesses)
        unfamiliarity = float(row.values[1])
        return Prediction(row.path, *guesses[0], guesses, unfamiliarity > 0, unfamiliarity)


def _raising(results: Iterable[T | PhotoError]) -> Iterator[T]:
    for result in results:
        if isinstance(result, PhotoError):
            raise result
        yield result
