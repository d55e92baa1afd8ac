"""A classifier on texton counts, with the same checkpoints and commands as GraphTEN."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self, Unpack

import torch
from PIL import Image
from torch import Tensor, nn

from texcore.checkpoints.config import Config, validating
from texcore.checkpoints.locating import bundled_in, locate
from texcore.checkpoints.storage import load_weights, read_config
from texcore.data import Data
from texcore.fitting import SetsPhotosAside, fit_model
from texcore.inference import RunOptions
from texcore.model import PhotoClassifier
from texcore.photos import Depth, Masked, Photo
from texton.descriptors import check_method, describe
from texton.heads import HistogramHead, RobustHead, StatisticsHead

BUNDLED = Path(__file__).parent / "pretrained"
DEFAULT_MODEL = "texton.outex"


class TextonConfig(Config):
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
        size = len(describe(Image.new("L", (2, 2)), method, Depth()))
        head = {"texton": RobustHead, "tcm": StatisticsHead}.get(method, HistogramHead)(size)
        with torch.random.fork_rng(devices=[]):
            super().__init__(config, Counts(), head)

    @classmethod
    def from_pretrained(
        cls, source: str | os.PathLike[str] = DEFAULT_MODEL, *, revision: str | None = None
    ) -> Self:
        """Load a bundled name, a folder, or a Hub ``owner/repo`` at ``revision``."""
        folder = locate(source, bundled_in(BUNDLED), revision)
        config = read_config(folder, TextonConfig)
        model = cls(config.classes, config.method)
        model.config = config
        load_weights(folder, model, model.state_dict())
        return model.eval()

    def prepare(self, photo: Photo | Masked, depth: Depth) -> Tensor:
        return describe(photo, self.config.method, depth)


def fit(
    data: Data | SetsPhotosAside,
    *,
    method: str = "texton",
    masks: bool | None = None,
    seed: int = 0,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> TextonClassifier:
    """Fit a :class:`TextonClassifier` to labelled photos. The arguments are as for GraphTEN's."""
    return fit_model(
        lambda classes: TextonClassifier(classes, method),
        data,
        method,
        masks,
        seed,
        progress,
        **options,
    )
