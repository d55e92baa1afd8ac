"""The GraphTEN network."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack, cast

import timm
import torch
from PIL import Image
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from graphten import __version__, backbones
from graphten.ckpt import read_ckpt
from graphten.config import BackboneConfig, GraphTENConfig, HeadConfig, ImagePreprocessing
from graphten.explanation import Explanation, explain
from graphten.exporting import export_onnx
from graphten.head import GraphHead
from graphten.names import BUNDLED, DEFAULT_BACKBONE, DEFAULT_MODEL, PAPER_BACKBONE, QUALITIES
from graphten.nn.encoding import WINDOW_WEIGHTS, WINDOWS
from graphten.preprocessing import to_tensor
from graphten.windows import smooth_by_colour, window_logits
from texcore.checkpoints.config import validating
from texcore.checkpoints.hub import HubOptions
from texcore.checkpoints.locating import bundled_in, locate
from texcore.checkpoints.storage import (
    check_room,
    load_weights,
    read_config,
    read_weights,
    write_checkpoint,
)
from texcore.errors import CheckpointError, InputError, listing
from texcore.inference import Runner, RunOptions
from texcore.maps import Tiling
from texcore.model import PhotoClassifier
from texcore.photos import Photo

Stored = tuple[Mapping[str, Tensor], Path]
"""A checkpoint's tensors, and where they came from."""

MAP_TILE = 448
PAPER: dict[str, Any] = {
    "backbone": PAPER_BACKBONE,
    "windows": WINDOWS,
    "window_weights": WINDOW_WEIGHTS,
    "codewords": 16,
    "second_order": False,
    "pooling": "plain",
}


class GraphTEN(PhotoClassifier):
    """A backbone, the two graphs, patch encoding and a linear classifier.

    The head starts untrained: see :func:`graphten.fit` and :meth:`from_pretrained`.

    Args:
        backbone: A timm name, or a module that returns stage maps (B, C, H, W), finest
            first, as a list or dict. A module gets ImageNet-normalised input.
        num_classes: Names the classes ``"0"``, ``"1"`` and so on, in place of ``classes``.
        classes: The class names.
        pretrained: Whether to download a timm backbone's weights.
        quality: ``"fast"`` sees a photo at 224 px, ``"balanced"`` at 336 px, and ``"best"`` at
            both 448 and 224 px.
        image_size: One size of your own, in place of the quality's.
        **head: Fields of :class:`~graphten.config.HeadConfig`. ``context_graph``,
            ``multi_stage_graph`` and ``patch_encoding`` switch the paper's three parts off, and
            ``second_order`` ours.

    Shapes:
        (B, 3, H, W), or (B, 4, H, W) with a mask as the last channel → logits (B, classes).
    """

    config: GraphTENConfig
    head: GraphHead

    def __init__(
        self,
        backbone: str | nn.Module = DEFAULT_BACKBONE,
        num_classes: int | None = None,
        *,
        classes: Sequence[str] | None = None,
        pretrained: bool = True,
        quality: str = "fast",
        image_size: int | None = None,
        **head: Any,
    ) -> None:
        if classes is None:
            classes = [str(i) for i in range(num_classes or 0)]
        if not len(classes) or num_classes not in (None, len(classes)):
            raise InputError("give num_classes or classes, or call GraphTEN.from_pretrained()")
        if quality not in QUALITIES or (image_size is not None and quality != "fast"):
            raise InputError("give a quality of fast, balanced or best, or else an image size")
        size, *smaller_views = QUALITIES[quality] if image_size is None else (image_size,)
        name, mean, std = None, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
        if isinstance(backbone, str):
            name, record = backbones.describe_timm(backbone)
            mean, std = record.mean, record.std
        with validating("invalid setting"):
            preprocessing = ImagePreprocessing(size=size, mean=mean, std=std)
            head_config = HeadConfig(**head)
            weights = backbones.download_weights(name) if name and pretrained else None
            config = GraphTENConfig(
                classes=tuple(classes),
                preprocessing=preprocessing,
                backbone=BackboneConfig(
                    name=name,
                    stages=head_config.stages,
                    smaller_views=tuple(smaller_views),
                    revision=weights.parent.name if weights else None,
                ),
                head=head_config,
            )
        self._assemble(config, backbone if isinstance(backbone, nn.Module) else weights)

    @classmethod
    def paper(cls, num_classes: int | None = None, **options: Any) -> Self:
        """The paper's ResNet-50 network, head untrained. Takes the constructor's keywords."""
        return cls(num_classes=num_classes, **PAPER | options)

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        backbone: nn.Module | None = None,
        revision: str | None = None,
        **hub: Unpack[HubOptions],
    ) -> Self:
        """Load a checkpoint, on the CPU and in eval mode.

        Args:
            source: A bundled name (see ``graphten list``), a folder, or a Hub ``owner/repo``.
            backbone: For a model built on a module of your own, such a module. Its weights
                are replaced with the stored ones.
            revision: A branch, tag or commit of the Hub repo.
            **hub: ``token``, ``cache_dir`` and ``local_files_only``, for every download.
        """
        folder = locate(source, bundled_in(BUNDLED), revision, **hub)
        config = read_config(folder, GraphTENConfig)
        model = cls.from_config(config, backbone, (read_weights(folder), folder), **hub)
        model.home = folder.absolute()
        return model

    @classmethod
    def from_lightning(
        cls, path: str | os.PathLike[str], *, backbone: nn.Module | None = None
    ) -> Self:
        """Take the model out of a ``.ckpt`` of a :class:`GraphTENModule`."""
        config, tensors = read_ckpt(Path(path))
        return cls.from_config(config, backbone, (tensors, Path(path)))

    @classmethod
    def from_config(
        cls,
        config: GraphTENConfig,
        backbone: nn.Module | None = None,
        stored: Stored | None = None,
        **hub: Unpack[HubOptions],
    ) -> Self:
        """Build the network in eval mode, and fill it with ``stored``."""
        spec = config.backbone
        if (spec.name is None) == (backbone is None):
            raise CheckpointError(
                f"this model was built on {spec.name!r}; leave out backbone="
                if spec.name
                else "this model was built on a module of your own; load it in Python with "
                "GraphTEN.from_pretrained(..., backbone=module)"
            )
        source: nn.Module | Path | None = backbone
        if not spec.stored:
            source = backbones.download_weights(_pinned(spec), spec.revision, **hub)
        model = cls.__new__(cls)
        with torch.random.fork_rng(devices=[]):
            model._assemble(config, source, stored)
        if stored:
            load_weights(model, model._tensors(with_backbone=spec.stored), *stored)
        model.configure(backbone=spec.model_copy(update={"stored": True}))
        return model.eval()

    def save_head(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Save a small checkpoint that names its backbone by Hub commit instead of holding it."""
        spec, size = self.config.backbone, self.config.preprocessing.size
        weights = backbones.download_weights(_pinned(spec), spec.revision)
        published = backbones.create_timm(_pinned(spec), spec.stages, size, weights)
        if backbones.checksum(published) != backbones.checksum(self.backbone):
            raise CheckpointError("the backbone is not a published one; use save_pretrained")
        config = self.config.model_copy(
            update={"backbone": spec.model_copy(update={"stored": False})}
        )
        write_checkpoint(Path(folder), config, self._tensors(False), overwrite, self.home)

    def export_onnx(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write an ONNX file with a dynamic batch, once it has given this model's answers."""
        export_onnx(self, Path(path), overwrite)

    @property
    def min_side(self) -> int:
        return 3 * self.config.preprocessing.size // 2

    @property
    def copies_freely(self) -> bool:
        return self.config.backbone.name is not None  # a user's module may share state

    def stage_settings(self) -> object:
        spec, backbone = self.config.preprocessing, self.config.backbone
        if backbone.name is None:
            return None
        weights = backbones.checksum(self.backbone)
        return __version__, timm.__version__, backbone, weights, spec.size, spec.mean, spec.std

    def encode(self, image: Image.Image, mask: Image.Image | None) -> Tensor:
        return to_tensor(image, mask, self.config.preprocessing)

    def explain(
        self,
        photo: Photo,
        point: tuple[float, float] | None = None,
        label: str | None = None,
        **options: Unpack[RunOptions],
    ) -> Explanation:
        """Show what speaks for a class, and what the codebook and the graphs make of a photo.

        Args:
            point: The pixel (x, y) whose edges are wanted; the evidence's peak unless given.
            label: The class to explain; the predicted one unless given.
        """
        return explain(Runner(self, **options), photo, point, label)

    def tiling(self, short_side: int) -> Tiling:
        spec, name = self.config.preprocessing, self.config.backbone.name
        any_size = name and not backbones.describe_timm(name)[1].fixed_input_size
        # A photo no larger than the training photos is enlarged, or it would have few windows.
        scale = max(spec.size / (spec.photo_side or 2 * spec.size), 2 * spec.size / short_side)
        return Tiling(scale, max(MAP_TILE, spec.size) if any_size else spec.size)

    def window_logits(self, runner: Runner, tile: Image.Image) -> Tensor:
        spec = self.config.preprocessing.model_copy(update={"size": self.tiling(1).side})
        pixels = to_tensor(tile, None, spec)
        stages = runner.stages(pixels[None])
        logits = window_logits(cast(GraphHead, runner.head), runner.classifier, stages)
        return smooth_by_colour(logits.cpu(), pixels)

    def _assemble(
        self, config: GraphTENConfig, source: nn.Module | Path | None, stored: Stored | None = None
    ) -> None:
        """Build on the user's module, or on the config's timm model with these weights or none."""
        spec, size = config.backbone, config.preprocessing.size

        def build_backbone() -> backbones.Backbone:
            if isinstance(source, nn.Module):
                return backbones.Stages(source, spec.stages)
            return backbones.create_timm(spec.name or "", spec.stages, size, source, bool(stored))

        def build_top() -> nn.ModuleList:
            head = GraphHead(channels, config.head, 1 + len(spec.smaller_views))
            return nn.ModuleList([head, nn.Linear(head.num_features, len(config.classes))])

        if stored and source is None:
            check_room(build_backbone, *stored)
        backbone = build_backbone()
        backbone.smaller_views = spec.smaller_views
        channels = backbones.stage_channels(backbone, size)
        if stored:
            check_room(build_top, *stored)
        super().__init__(
            config, backbone, GraphHead(channels, config.head, 1 + len(spec.smaller_views))
        )

    def _tensors(self, with_backbone: bool) -> dict[str, Tensor]:
        state = self.state_dict()
        return {k: v for k, v in state.items() if with_backbone or not k.startswith("backbone.")}


def _pinned(spec: BackboneConfig) -> str:
    """Only these may be left out of a checkpoint, so that none can have us fetch just anything."""
    if spec.name not in backbones.REVISIONS or not spec.revision:
        raise CheckpointError(
            f"a checkpoint must hold its backbone unless it is {listing(backbones.REVISIONS, 9)}"
        )
    return spec.name
