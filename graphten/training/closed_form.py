"""Fit a GraphTEN without gradient steps."""

from collections.abc import Sequence
from typing import Any, Unpack

import torch
from torch import nn

from graphten.model import GraphTEN
from graphten.names import DEFAULT_BACKBONE, NETWORK_METHODS
from texcore.data import Data
from texcore.errors import InputError
from texcore.fitting import SetsPhotosAside, fit_model
from texcore.inference import RunOptions
from texcore.reports import Report

PARTS = ("context_graph", "multi_stage_graph", "patch_encoding", "second_order")


def fit(
    data: Data | SetsPhotosAside,
    *,
    method: str = "graphten",
    backbone: str | nn.Module = DEFAULT_BACKBONE,
    pretrained: bool = True,
    quality: str = "fast",
    image_size: int | None = None,
    context_graph: bool = True,
    multi_stage_graph: bool = True,
    patch_encoding: bool = True,
    second_order: bool = True,
    masks: bool | None = None,
    groups: str = "auto",
    report: Report = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> GraphTEN:
    """Fit a model to labelled photos, in one pass of the frozen backbone.

    Args:
        data: A folder of class folders, a folder of splits, or a CSV. Of a
            ``MaterialDataModule``, only the training photos are seen.
        method: ``"graphten"``, or ``"linear"`` for the yardstick: the same classifier on
            the mean of the backbone's last stage.
        masks: Whether to use the data set's masks; by default, those that a CSV lists.
        groups: ``"auto"`` keeps a CSV's groups, and copies of a photo, on one side of every
            fold. ``"subfolders"`` also makes each subfolder of a class a group. ``"given"``
            skips the search for copies.
        report: An HTML file to write, which ``overwrite`` allows to exist.
        seed: The same seed, photos and machine give the same model.
        progress: Whether to show progress and the estimate on standard error.

    The other arguments are those of :class:`GraphTEN` and :class:`RunOptions`.

    Returns:
        The model, in eval mode. Its ``estimate`` holds the cross-validated scores, its
        ``copies`` the copies found, and its ``unreadable`` the photos left out.
    """
    switches = context_graph, multi_stage_graph, patch_encoding, second_order
    parts = dict(zip(PARTS, switches, strict=True))

    def build(classes: Sequence[str]) -> GraphTEN:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return unfitted(
                classes,
                method,
                backbone=backbone,
                pretrained=pretrained,
                quality=quality,
                image_size=image_size,
                **parts,
            )

    return fit_model(
        build,
        data,
        method,
        masks=masks,
        groups=groups,
        report=report,
        overwrite=overwrite,
        seed=seed,
        progress=progress,
        **options,
    )


def unfitted(classes: Sequence[str], method: str, **network: Any) -> GraphTEN:
    """The network that ``method`` fits."""
    if method not in NETWORK_METHODS:
        raise InputError(f"unknown method {method!r}; use graphten or linear, or texton.fit")
    if method == "linear":
        network |= dict.fromkeys(PARTS, False)
    return GraphTEN(classes=classes, **network)
