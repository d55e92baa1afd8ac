"""Open a checkpoint of either family."""

from pathlib import Path

from graphten.config import GraphTENConfig
from graphten.names import BUNDLED
from texcore.checkpoints.config import Config
from texcore.checkpoints.locating import bundled_in, locate
from texcore.checkpoints.storage import read_config, read_family
from texcore.model import PhotoClassifier
from texton import classifier


def bundled() -> dict[str, Path]:
    return bundled_in(BUNDLED) | bundled_in(classifier.BUNDLED)


def config_of(folder: Path) -> Config:
    is_texton = read_family(folder) == "texton"
    return read_config(folder, classifier.TextonConfig if is_texton else GraphTENConfig)


def load(source: str) -> PhotoClassifier:
    folder = locate(source, bundled())
    if isinstance(config_of(folder), classifier.TextonConfig):
        return classifier.TextonClassifier.from_pretrained(folder)

    from graphten.model import GraphTEN  # texton models start seconds sooner without it

    return GraphTEN.from_pretrained(folder)
