"""Write a checkpoint folder, and read one strictly."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from texcore.checkpoints.card_edits import read_card
from texcore.checkpoints.cards import model_card
from texcore.checkpoints.config import FORMAT_VERSION, Config, validating
from texcore.errors import CheckpointError, first_line, listing
from texcore.messages import is_main_process
from texcore.outputs import committed, new_folder

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
CARD = "README.md"
MAX_CONFIG_BYTES = 1 << 24
SLACK = 10_000_000  # values; a smaller mismatch gets a message that names the tensors

C = TypeVar("C", bound=Config)


def write_checkpoint(
    folder: Path, config: Config, tensors: Mapping[str, Tensor], overwrite: bool, home: Path | None
) -> None:
    """The card keeps the edits of the one in ``folder``, or else of the one in ``home``."""
    if not is_main_process():
        return
    # safetensors takes neither channels-last tensors nor ones that share memory
    plain = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    with new_folder(folder, overwrite) as staged:
        (staged / CONFIG).write_text(config.model_dump_json(indent=2) + "\n", encoding="utf-8")
        card = model_card(config).text(card_in(folder) or (card_in(home) if home else ""))
        (staged / CARD).write_text(card, "utf-8", "surrogateescape")
        try:
            save_file(plain, staged / WEIGHTS)
        except SafetensorError as error:
            raise CheckpointError(f"cannot write {folder}: {first_line(error)}") from error
        shutil.copymode(staged / CONFIG, staged / WEIGHTS)  # safetensors writes mode 0600


def card_in(folder: Path) -> str:
    return read_card(committed(folder, CARD))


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


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return load_file(checkpoint_file(folder, WEIGHTS))
    except SafetensorError as error:
        raise CheckpointError(
            f"{folder / WEIGHTS} is damaged ({first_line(error)}); copy or save it again"
        ) from error


def check_room(build: Callable[[], nn.Module], stored: Mapping[str, Tensor], where: Path) -> None:
    """Refuse, without allocating it, a module far larger than the tensors that should fill it."""
    with torch.device("meta"):
        wanted = sum(tensor.numel() for tensor in build().state_dict().values())
    if wanted > SLACK + sum(tensor.numel() for tensor in stored.values()):
        raise CheckpointError(f"the config of {where} asks for far more weights than it holds")


def load_weights(
    module: nn.Module, expected: Mapping[str, Tensor], stored: Mapping[str, Tensor], where: Path
) -> None:
    """Fill ``module`` from tensors that must have exactly the ``expected`` names and shapes."""
    pairs = {name: (expected[name], stored[name]) for name in expected.keys() & stored}
    faults = {
        "lacks": expected.keys() - stored.keys(),
        "has the extra tensors": stored.keys() - expected.keys(),
        "has the wrong shape for": {n for n, (a, b) in pairs.items() if a.shape != b.shape},
        "has unusable numbers in": {
            name
            for name, (a, b) in pairs.items()
            if a.is_floating_point() != b.is_floating_point() or b.float().sum().isnan()
        },
    }
    for fault, names in faults.items():
        if names:
            raise CheckpointError(
                f"{where} does not fit its config: it {fault} {listing(sorted(names), 3)}"
            )
    module.load_state_dict(stored, strict=False)


def checkpoint_file(folder: Path, name: str) -> Path:
    path = committed(folder, name)
    if not path.is_file():
        raise CheckpointError(f"{folder} has no {name}; give a folder that graphten saved")
    return path


def _read_json(folder: Path) -> dict[str, Any]:
    path = checkpoint_file(folder, CONFIG)
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise CheckpointError(f"{path} is too large to be graphten's; restore it")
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
