"""Several processes, as torchrun and SLURM start them. With one, all of this does nothing."""

import logging
import os
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from texcore.errors import InputError, first_line

T = TypeVar("T")


def launched() -> tuple[int, int]:
    """The processes that the launcher started on each machine, and the number of machines."""
    env = os.environ
    if "LOCAL_WORLD_SIZE" in env:
        return int(env["LOCAL_WORLD_SIZE"]), int(env["WORLD_SIZE"]) // int(env["LOCAL_WORLD_SIZE"])
    machines = int(env.get("SLURM_STEP_NUM_NODES", 1))  # set by srun alone, not by sbatch
    return int(env.get("SLURM_STEP_NUM_TASKS", 1)) // machines, machines


def join(device: str | torch.device = "auto") -> None:
    """Connect to the other processes through Lightning, which also picks this one's GPU."""
    devices, machines = launched()
    if devices * machines > 1 and not _joined():
        from lightning.fabric import Fabric

        logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
        cuda = str(device).startswith(("auto", "cuda")) and torch.cuda.is_available()
        accelerator = "cuda" if cuda else "cpu"
        try:
            fabric = Fabric(
                accelerator=accelerator, strategy="ddp", devices=devices, num_nodes=machines
            )
            fabric.launch()
        except (RuntimeError, ValueError) as error:
            raise InputError(f"cannot join the other processes: {first_line(error)}") from error


def rank() -> int:
    return dist.get_rank() if _joined() else 0


def world_size() -> int:
    return dist.get_world_size() if _joined() else 1


def gather(value: T) -> list[T]:
    """Every process's ``value``, by rank."""
    values: list[Any] = [value] * world_size()
    if _joined():
        dist.all_gather_object(values, value)
    return values


def leave() -> None:
    if _joined():
        dist.destroy_process_group()


def _joined() -> bool:
    return dist.is_available() and dist.is_initialized()
