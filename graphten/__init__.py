"""Material and texture recognition with graph-enhanced texture encoding.

Names load on first use, so that ``graphten --help`` does not wait for torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphten.model import GraphTEN as GraphTEN
    from graphten.training.closed_form import fit as fit
    from graphten.training.datamodule import MaterialDataModule as MaterialDataModule
    from graphten.training.module import GraphTENModule as GraphTENModule
    from graphten.training.runs import train as train
    from texcore.errors import InputError as InputError
    from texcore.errors import PhotoError as PhotoError
    from texcore.evaluation import evaluate as evaluate
    from texcore.inference import Prediction as Prediction

__version__ = "0.1.0"

_HOMES = {
    "GraphTEN": "graphten.model",
    "GraphTENModule": "graphten.training.module",
    "MaterialDataModule": "graphten.training.datamodule",
    "train": "graphten.training.runs",
    "InputError": "texcore.errors",
    "PhotoError": "texcore.errors",
    "Prediction": "texcore.inference",
    "evaluate": "texcore.evaluation",
    "fit": "graphten.training.closed_form",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
