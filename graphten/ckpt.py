"""Read a Lightning checkpoint of ours, without Lightning and without running its pickle."""

from pathlib import Path

import torch
from torch import Tensor

from graphten.config import GraphTENConfig
from texcore.checkpoints.config import validating
from texcore.errors import CheckpointError


def read_ckpt(path: Path) -> tuple[GraphTENConfig, dict[str, Tensor]]:
    if not path.is_file():
        raise CheckpointError(f"{path} is not a file; give a .ckpt")
    try:
        stored = torch.load(path, "cpu", weights_only=True)
        config = stored["hyper_parameters"]["model"]
        tensors = {
            name.removeprefix("model."): tensor.detach()
            for name, tensor in stored["state_dict"].items()
        }
    except Exception:  # the unpickler raises anything at all on a damaged file
        raise CheckpointError(
            f"{path} is damaged, or holds more than a GraphTENModule's tensors and settings"
        ) from None
    with validating(f"{path} has no valid config", CheckpointError):
        return GraphTENConfig.model_validate(config), tensors
