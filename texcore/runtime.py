"""Where, and in what precision, a model runs."""

import copy
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
from torch import nn

from texcore.errors import InputError, first_line

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
CPU_BATCH = 4  # larger batches fall out of the processor's cache
ACCELERATOR_BATCH = 64

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    batch_size: int

    @classmethod
    def choose(
        cls,
        device: str | torch.device = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
    ) -> Self:
        """Fill in what is ``"auto"``: CUDA if present, and bf16 where hardware computes it."""
        chosen = _device(device)
        if precision == "auto":
            precision = "bf16" if _has_bf16(chosen) else "fp32"
        if precision not in PRECISIONS:
            raise InputError(f"unknown precision {precision!r}; use auto, fp32, bf16 or fp16")
        if batch_size is None:
            batch_size = CPU_BATCH if chosen.type == "cpu" else ACCELERATOR_BATCH
        if batch_size < 1:
            raise InputError(f"the batch size is {batch_size}; it must be at least 1")
        return cls(chosen, PRECISIONS[precision], batch_size)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def twin(self, module: M, reduced: bool) -> M:
        """A copy for inference that shares every tensor already in the right form.

        The caller's module keeps its device, precision and training mode. With ``reduced``,
        the weights that :meth:`autocast` would convert for each batch are converted once.
        """
        memo: dict[int, Any] = {}
        for layer in module.modules():
            # Each layer has a dozen empty hook tables, which deepcopy is slow to make.
            tables = (v for v in vars(layer).values() if type(v) in (OrderedDict, set) and not v)
            memo |= {id(table): type(table)() for table in tables}
            convert = reduced and isinstance(layer, nn.Conv2d | nn.Linear)
            for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
                dtype = self.dtype if convert else torch.float32
                layout = torch.channels_last if tensor.ndim == 4 else torch.preserve_format
                placed = tensor.detach().to(
                    self.device,
                    dtype if tensor.is_floating_point() else tensor.dtype,
                    memory_format=layout,
                )
                is_parameter = isinstance(tensor, nn.Parameter)
                memo[id(tensor)] = nn.Parameter(placed, False) if is_parameter else placed
        return copy.deepcopy(module, memo).eval()


def _device(name: str | torch.device) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = first_line(error).partition(". ")[0]
        raise InputError(
            f"cannot use the device {str(name)!r} ({reason}); use auto or cpu"
        ) from None


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(f) for f in ("avx512_bf16", "amx_bf16"))
