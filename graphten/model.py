"""The GraphTEN network."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from graphten import backbones
from graphten.config import BackboneConfig, GraphTENConfig, HeadConfig, ImagePreprocessing
from graphten.head import GraphHead
from graphten.names import BUNDLED, DEFAULT_BACKBONE, DEFAULT_MODEL, PAPER_BACKBONE, QUALITIES
from graphten.preprocessing import to_tensor
from texcore.checkpoints.cards import model_card
from texcore.checkpoints.config import validating
from texcore.checkpoints.locating import bundled_in, locate
from texcore.checkpoints.storage import load_weights, read_config, write_checkpoint
from texcore.errors import CheckpointError, InputError
from texcore.model import PhotoClassifier
from texcore.photos import Depth, Masked, Photo, read_masked

PAPER: dict[str, Any] = {
    "backbone": PAPER_BACKBONE,
    "windows": (3, 5, 7),
    "window_weights": (0.35, 0.45, 0.2),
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
    ) -> Self:
        """Load a checkpoint, on the CPU and in eval mode.

        Args:
            source: A bundled name (see ``graphten list``), a folder, or a Hub ``owner/repo``.
            backbone: For a model built on a module of your own, such a module. Its weights
                are replaced with the stored ones.
            revision: A branch, tag or commit of the Hub repo.
        """
        folder = locate(source, bundled_in(BUNDLED), revision)
        config = read_config(folder, GraphTENConfig)
        model = cls.from_config(config, backbone)
        load_weights(folder, model, model._tensors(with_backbone=config.backbone.stored))
        return model.eval()

    @classmethod
    def from_config(cls, config: GraphTENConfig, backbone: nn.Module | None = None) -> Self:
        """Build the network. Only a backbone that checkpoints leave out gets its weights."""
        spec = config.backbone
        if (spec.name is None) == (backbone is None):
            raise CheckpointError(
                f"this model was built on {spec.name}; leave out backbone="
                if spec.name
                else "this model was built on a module of your own; load it in Python with "
                "GraphTEN.from_pretrained(..., backbone=module)"
            )
        weights = None
        if spec.name and not spec.stored:
            weights = backbones.download_weights(spec.name, spec.revision)
        model = cls.__new__(cls)
        with torch.random.fork_rng(devices=[]):
            model._assemble(config, weights if backbone is None else backbone)
        model.configure(backbone=spec.model_copy(update={"stored": True}))
        return model

    def save_head(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Save a small checkpoint that names its backbone by Hub commit instead of holding it."""
        spec = self.config.backbone
        if not spec.name or not spec.revision or not self._backbone_is_as_published(spec.name):
            raise CheckpointError("the backbone is not a published one; use save_pretrained")
        config = self.config.model_copy(
            update={"backbone": spec.model_copy(update={"stored": False})}
        )
        tensors = self._tensors(with_backbone=False)
        write_checkpoint(Path(folder), config, tensors, model_card(config, type(self)), overwrite)

    def prepare(self, photo: Photo | Masked, depth: Depth) -> Tensor:
        spec = self.config.preprocessing
        return to_tensor(*read_masked(photo, depth, min_side=2 * spec.size), spec)

    def _assemble(self, config: GraphTENConfig, source: nn.Module | Path | None) -> None:
        """Build on the user's module, or on the config's timm model with these weights or none."""
        spec, size = config.backbone, config.preprocessing.size
        backbone = (
            backbones.Stages(source, spec.stages)
            if isinstance(source, nn.Module)
            else backbones.create_timm(spec.name or "", spec.stages, size, source)
        )
        backbone.smaller_views = spec.smaller_views
        channels = backbones.stage_channels(backbone, size)
        head = GraphHead(channels, config.head, 1 + len(spec.smaller_views))
        super().__init__(config, backbone, head)

    def _tensors(self, with_backbone: bool) -> dict[str, Tensor]:
        state = self.state_dict()
        return {k: v for k, v in state.items() if with_backbone or not k.startswith("backbone.")}

    def _backbone_is_as_published(self, name: str) -> bool:
        spec = self.config.backbone
        weights = backbones.download_weights(name, spec.revision)
        published = backbones.create_timm(
            name, spec.stages, self.config.preprocessing.size, weights
        )
        ours = self.backbone.state_dict()
        return all(torch.equal(v, ours[k].cpu()) for k, v in published.state_dict().items())
