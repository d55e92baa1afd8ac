"""Fit a GraphTEN without gradient steps."""

from collections.abc import Sequence
from typing import Unpack

import torch
from torch import nn

from graphten.model import GraphTEN
from graphten.names import DEFAULT_BACKBONE, DEFAULT_SIZE
from texcore.data import Data
from texcore.errors import InputError
from texcore.fitting import fit_model
from texcore.inference import RunOptions


def fit(
    data: Data,
    *,
    method: str = "graphten",
    backbone: str | nn.Module = DEFAULT_BACKBONE,
    pretrained: bool = True,
    image_size: int = DEFAULT_SIZE,
    context_graph: bool = True,
    multi_stage_graph: bool = True,
    patch_encoding: bool = True,
    seed: int = 0,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> GraphTEN:
    """Fit a model to labelled photos, in one pass of the frozen backbone.

    Args:
        data: A folder of class folders, a folder of splits, or a CSV.
        method: ``"graphten"``, or ``"linear"`` for the yardstick: the same classifier on
            the mean of the backbone's last stage.
        seed: The same seed, photos and machine give the same model.
        progress: Whether to show progress and the estimate on standard error.

    The other arguments are those of :class:`GraphTEN` and :class:`RunOptions`.

    Returns:
        The model, in eval mode. Its ``estimate`` holds the cross-validated scores, and its
        ``unreadable`` the photos left out.
    """
    if method not in ("graphten", "linear"):
        raise InputError(f"unknown method {method!r}; use graphten or linear")
    full = method == "graphten"

    def build(classes: Sequence[str]) -> GraphTEN:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return GraphTEN(
                backbone,
                classes=classes,
                pretrained=pretrained,
                image_size=image_size,
                context_graph=full and context_graph,
                multi_stage_graph=full and multi_stage_graph,
                patch_encoding=full and patch_encoding,
            )

    return fit_model(build, data, method, seed, progress, **options)
