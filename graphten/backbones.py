"""Backbones, as modules that return their last stage maps, finest first."""

import difflib
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Unpack

import timm
import torch
from timm.models import PretrainedCfg, get_pretrained_cfg
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate
from torch.overrides import TorchFunctionMode

from graphten.nn.edges import mask_at
from texcore.checkpoints.hub import HubOptions, download
from texcore.checkpoints.storage import WEIGHTS
from texcore.errors import InputError, first_line

REVISIONS = {
    "convnext_tiny.fb_in22k": "342f2588bb2ea79d793d0712c9be16ec6ae0149a",
    "resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
    "resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "vit_base_patch14_dinov2.lvd142m": "4685c99dabffe5affac90bd99dbffd25801ae58d",
    "vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
}
VIT_MODULES = ("vision_transformer", "deit", "beit", "eva")


class Backbone(nn.Module, ABC):
    """Returns the maps of the input, then those of each smaller view of it.

    A fourth input channel is a mask. It follows the maps, on the finest one's grid.
    """

    smaller_views: Sequence[int] = ()

    @abstractmethod
    def maps(self, x: Tensor) -> list[Tensor]: ...

    def forward(self, x: Tensor) -> list[Tensor]:
        masked = x.shape[1] == 4
        photos = x[:, :3].contiguous(memory_format=torch.channels_last) if masked else x
        maps = self.maps(photos)
        mask = [mask_at(x[:, 3:], maps[-2:][0])] if masked else []
        for size in self.smaller_views:
            maps += self.maps(interpolate(photos, (size, size), mode="bicubic", antialias=True))
        return maps + mask


class Stages(Backbone):
    """The last maps of a module that returns one map, or a list or dict of them.

    Those before the last two are only pooled, so they are shrunk to the last one's grid.
    """

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        self.network = network
        self.count = count
        self.channels_last = getattr(network, "output_fmt", None) == "NHWC"

    def maps(self, x: Tensor) -> list[Tensor]:
        out = self.network(x)
        if isinstance(out, Tensor):
            out = [out]
        maps = list(out.values() if isinstance(out, Mapping) else out)[-self.count :]
        if self.channels_last:
            maps = [m.permute(0, 3, 1, 2) for m in maps]
        return [adaptive_avg_pool2d(m, maps[-1].shape[2:]) for m in maps[:-2]] + maps[-2:]


class TransformerStages(Backbone):
    """A ViT's normalised tokens at three quarters of its depth and at its end.

    Ahead of the two maps comes the class token, as a 1 × 1 map.
    """

    def __init__(self, network: Any, count: int) -> None:
        super().__init__()
        self.network = network
        depth = len(network.blocks)
        self.indices = sorted({max(0, depth * 3 // 4 - 1), depth - 1})[-count:]
        self.class_token = count > 1 and network.num_prefix_tokens > 0

    def maps(self, x: Tensor) -> list[Tensor]:
        outputs = self.network.forward_intermediates(
            x,
            self.indices,
            return_prefix_tokens=self.class_token,
            norm=True,
            intermediates_only=True,
        )
        if not self.class_token:
            return list(outputs)
        return [outputs[-1][1][:, 0, :, None, None], *(tokens for tokens, _ in outputs)]


def describe_timm(name: str) -> tuple[str, PretrainedCfg]:
    """The full ``architecture.tag`` of a timm model, and timm's record of it."""
    name = name.removeprefix("timm/")
    try:
        record = get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # a known architecture with an unknown tag
        record = None
    if record is None:
        close = difflib.get_close_matches(name, timm.list_pretrained(), 2) or list(REVISIONS)[:1]
        raise InputError(
            f"unknown backbone {name!r}; use a timm name, such as {' or '.join(close)}"
        )
    architecture = name.partition(".")[0]
    return f"{architecture}.{record.tag}" if record.tag else architecture, record


def download_weights(name: str, revision: str | None = None, **hub: Unpack[HubOptions]) -> Path:
    """The cached weights of a timm model. The file's folder is named by its Hub commit."""
    name, record = describe_timm(name)
    if not record.hf_hub_id or record.hf_hub_filename:
        raise InputError(f"timm has no safetensors weights for {name}; use another backbone")
    return download(record.hf_hub_id, WEIGHTS, revision or REVISIONS.get(name), **hub)


class _NoRandomWeights(TorchFunctionMode):
    """Drawing them takes most of a second, which is wasted if they are then replaced."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func.__name__ in ("uniform_", "normal_", "kaiming_uniform_", "erfinv_"):
            return args[0] if args else (kwargs or {})["tensor"]
        return func(*args, **kwargs or {})


def create_timm(
    name: str, stages: int, size: int, weights: Path | None, to_be_filled: bool = False
) -> Backbone:
    """With neither ``weights`` nor ``to_be_filled``, the weights are random."""
    name, record = describe_timm(name)
    options: dict[str, Any] = {"img_size": size} if record.fixed_input_size else {}
    if weights:
        overlay = {"file": str(weights), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": overlay}
    try:
        with _NoRandomWeights() if weights or to_be_filled else nullcontext():
            if timm.models.is_model_in_modules(name, VIT_MODULES):
                if not timm.models.is_model_in_modules(name, ("beit",)):
                    options["dynamic_img_size"] = True
                return TransformerStages(timm.create_model(name, num_classes=0, **options), stages)
            network = timm.create_model(name, features_only=True, **options)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise InputError(
            f"cannot use {name} ({first_line(error)}); use another backbone"
        ) from error
    return Stages(network, stages)


def stage_channels(backbone: Backbone, size: int) -> list[int]:
    """Run a blank photo through ``backbone``, leaving its state as it was."""
    modes = {module: module.training for module in backbone.modules()}
    blank = torch.zeros(1, 3, size, size).to(next(backbone.parameters(), torch.empty(0)))
    try:
        with torch.no_grad():
            maps = backbone.eval()(blank)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"the backbone fails on a {size} × {size} photo ({first_line(error)}); set another size"
        ) from error
    finally:
        for module, training in modes.items():
            module.training = training
    if not maps or any(not isinstance(m, Tensor) or m.ndim != 4 for m in maps):
        raise InputError(
            "the backbone must return maps of shape (B, C, H, W); for a torchvision model, pass "
            "create_feature_extractor(model, ['layer3', 'layer4'])"
        )
    return [m.shape[1] for m in maps[: len(maps) // (1 + len(backbone.smaller_views))]]


def checksum(backbone: nn.Module) -> int:
    """Of the weights, wherever they lie."""
    value = 0
    for tensor in backbone.state_dict().values():
        value = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, value)
    return value
