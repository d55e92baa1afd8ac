"""A classifier on texton counts, with the same checkpoints and commands as GraphTEN."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self, Unpack

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import pad

from texcore.checkpoints.config import Config, validating
from texcore.checkpoints.hub import HubOptions
from texcore.checkpoints.locating import bundled_in, locate
from texcore.checkpoints.storage import load_weights, read_config, read_weights
from texcore.data import Data
from texcore.fitting import SetsPhotosAside, fit_model
from texcore.inference import Runner, RunOptions
from texcore.maps import Tiling
from texcore.model import PhotoClassifier
from texcore.reports import Report
from texton.descriptors import MAX_SIDE, check_method, describe, min_side
from texton.heads import HistogramHead, RobustHead, StatisticsHead
from texton.windows import describe_windows

BUNDLED = Path(__file__).parent / "pretrained"
DEFAULT_MODEL = "texton.outex"
MAP_TILE = 768


class TextonConfig(Config):
    loader = "texton", "TextonClassifier"

    family: Literal["texton"] = "texton"
    method: str


class Counts(nn.Module):
    """Photos differ in size, so the counting is done in ``transform``, one photo at a time."""

    def forward(self, counts: Tensor) -> list[Tensor]:
        return [counts]


class TextonClassifier(PhotoClassifier):
    """A texton descriptor and a linear classifier. See :func:`fit` and :meth:`from_pretrained`.

    Args:
        method: ``"texton"``, our robust descriptor, or one of the paper's: ``"ctm"``,
            ``"cctm4"``, ``"cctm8"``, ``"cctm16"``, ``"tcm"`` or ``"mth"``.
    """

    config: TextonConfig

    def __init__(self, classes: Sequence[str], method: str = "texton") -> None:
        check_method(method)
        with validating("invalid setting"):
            config = TextonConfig(classes=tuple(classes), method=method)
        size = len(describe(Image.new("L", (2, 2)), None, method))
        head = {"texton": RobustHead, "tcm": StatisticsHead}.get(method, HistogramHead)(size)
        with torch.random.fork_rng(devices=[]):
            super().__init__(config, Counts(), head)

    @classmethod
    def from_pretrained(
        cls,
        source: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        **hub: Unpack[HubOptions],
    ) -> Self:
        """Load a bundled name, a folder, or a Hub ``owner/repo`` at ``revision``."""
        folder = locate(source, bundled_in(BUNDLED), revision, **hub)
        config = read_config(folder, TextonConfig)
        model = cls(config.classes, config.method)
        model.config, model.home = config, folder.absolute()
        load_weights(model, model.state_dict(), read_weights(folder), folder)
        return model.eval()

    @property
    def min_side(self) -> int | None:
        return min_side(self.config.method)

    def encode(self, image: Image.Image, mask: Image.Image | None) -> Tensor:
        return describe(image, mask, self.config.method)

    def tiling(self, short_side: int) -> Tiling:
        # The default descriptor shrinks large photos. Those of 4:3 then have this typical side.
        shrunk, side = 0.87 * MAX_SIDE, self.config.preprocessing.photo_side or 1
        return Tiling(min(1, shrunk / side) if self.config.method == "texton" else 1, MAP_TILE)

    def window_logits(self, runner: Runner, tile: Image.Image) -> Tensor:
        counts, side = describe_windows(tile, self.config.method)
        logits = runner.classifier(runner.descriptors(counts.flatten(0, 1))[0])
        return pad(logits.T.unflatten(1, counts.shape[:2]), [side // 2] * 4, "replicate")


def fit(
    data: Data | SetsPhotosAside,
    *,
    method: str = "texton",
    masks: bool | None = None,
    groups: str = "auto",
    report: Report = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> TextonClassifier:
    """Fit a :class:`TextonClassifier` to labelled photos. The arguments are as for GraphTEN's."""
    return fit_model(
        lambda classes: TextonClassifier(classes, method),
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
