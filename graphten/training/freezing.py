"""Which weights learn."""

import torch
from torch import nn

from graphten.model import GraphTEN
from texcore.errors import InputError


def set_trainable(model: GraphTEN, unfreeze: str) -> None:
    """Let the head learn, with the backbone's last stage or all of it if ``unfreeze`` says so."""
    if unfreeze not in ("head", "last", "all"):
        raise InputError(f"cannot unfreeze {unfreeze!r}; use head, last or all")
    model.requires_grad_(True)
    if unfreeze == "head":
        model.backbone.requires_grad_(False)
        return

    # The gradients tell which weights a stage rests on, however the backbone is written.
    weights, size = list(model.backbone.parameters()), model.config.preprocessing.size
    with torch.enable_grad():
        blank = torch.zeros(1, 3, size, size).to(weights[0])
        stages = model.eval().forward_features(blank)[: len(model.head.channels)]
        if unfreeze == "last" and len(stages) < 2:
            raise InputError("this model reads one stage only; unfreeze head or all")
        used, earlier = (
            torch.autograd.grad(stage.sum(), weights, retain_graph=True, allow_unused=True)
            for stage in (stages[-1], stages[-2:][0])
        )
    for weight, by_last, by_earlier in zip(weights, used, earlier, strict=True):
        if unfreeze == "all":
            weight.requires_grad_(by_last is not None or by_earlier is not None)
        else:
            weight.requires_grad_(by_last is not None and by_earlier is None)


def hold_batch_norm(model: GraphTEN, update: bool) -> None:
    """``requires_grad=False`` does not stop running statistics from changing; eval mode does."""
    for layer in model.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            learns = any(weight.requires_grad for weight in layer.parameters())
            layer.train(layer.training and update and learns)
