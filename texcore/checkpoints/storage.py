"""Write a checkpoint folder, and read one strictly."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from texcore.checkpoints.config import FORMAT_VERSION, Config, validating
from texcore.errors import CheckpointError, first_line, listing
from texcore.messages import is_main_process
from texcore.outputs import committed, new_folder

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
CARD = "README.md"

C = TypeVar("C", bound=Config)


def write_checkpoint(
    folder: Path, config: Config, tensors: Mapping[str, Tensor], card: str, overwrite: bool
) -> None:
    if not is_main_process():
        return
    # safetensors takes neither channels-last tensors nor ones that share memory
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    with new_folder(folder, overwrite) as staged:
        (staged / CONFIG).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (staged / CARD).write_text(card, encoding="utf-8")
        try:
            save_file(plain, staged / WEIGHTS)
        except SafetensorError as error:
            raise CheckpointError(f"cannot write {folder}: {first_line(error)}") from error
        shutil.copymode(staged / CONFIG, staged / WEIGHTS)  # safetensors writes mode 0600


def read_family(folder: Path) -> object:
    return _read_json(folder).get("family")


def read_config(folder: Path, config_type: type[C]) -> C:
    config = _read_json(folder)
    if (family := config.get("family")) != config_type.model_fields["family"].default:
        raise CheckpointError(
            f"{folder} holds a {family!r} model; load it with that package's from_pretrained"
        )
    with validating(f"{folder / CONFIG} is not a valid config", CheckpointError):
        return config_type.model_validate(config)


def load_weights(folder: Path, module: nn.Module, expected: Mapping[str, Tensor]) -> None:
    """Fill ``module`` from a file that must hold exactly the ``expected`` names and shapes."""
    try:
        stored = load_file(_file(folder, WEIGHTS))
    except SafetensorError as error:
        raise CheckpointError(
            f"{folder / WEIGHTS} is damaged ({first_line(error)}); copy or save it again"
        ) from error
    faults = {
        "lacks": expected.keys() - stored.keys(),
        "has the extra tensors": stored.keys() - expected.keys(),
        "has the wrong shape for": {
            name for name in expected.keys() & stored if expected[name].shape != stored[name].shape
        },
    }
    for fault, names in faults.items():
        if names:
            raise CheckpointError(
                f"{folder / WEIGHTS} does not fit the model: it {fault} {listing(sorted(names), 3)}"
            )
    module.load_state_dict(stored, strict=False)


def _file(folder: Path, name: str) -> Path:
    path = committed(folder, name)
    if not path.is_file():
        raise CheckpointError(f"{folder} has no {name}; give a folder that graphten saved")
    return path


def _read_json(folder: Path) -> dict[str, Any]:
    path = _file(folder, CONFIG)
    try:
        config = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"{path} is not valid JSON ({error}); restore it") from None
    if not isinstance(config, dict) or not isinstance(config.get("format_version"), int):
        raise CheckpointError(f"{path} is not graphten's; give a folder that graphten saved")
    if config["format_version"] > FORMAT_VERSION:
        raise CheckpointError(
            f"{folder} has format version {config['format_version']} and this release reads "
            f"up to {FORMAT_VERSION}; upgrade graphten"
        )
    return config
