"""Write a model as one ONNX file, and check it against PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from texcore.errors import CheckpointError, first_line
from texcore.outputs import new_file
from texcore.runtime import Runtime

if TYPE_CHECKING:
    from graphten.model import GraphTEN

TOLERANCE = 0.02  # in a logit
TRIALS = 5


def export_onnx(model: "GraphTEN", path: Path, overwrite: bool) -> None:
    from onnxscript import ir

    spec, twin = model.config.preprocessing, Runtime.choose("cpu").twin(model, reduced=False)
    photos = _textures(spec.size)
    preprocessing = spec.model_dump(mode="json", include={"size", "mean", "std", "depth"})
    with new_file(path, overwrite) as staged, torch.no_grad():
        with _exporter():
            program = torch.onnx.export(
                twin,
                (photos[:2],),
                input_names=["photos"],
                output_names=["logits"],
                dynamic_shapes=({0: "batch"},),
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        # These hold stack traces, with this machine's paths.
        ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
        program.model.metadata_props.update(
            classes=json.dumps(model.classes),
            preprocessing=json.dumps(preprocessing | {"resize": "whole photo, bicubic"}),
        )
        ir.save(program.model, staged, format="protobuf")
        _check(staged, photos, twin(photos))


def _check(path: Path, photos: Tensor, expected: Tensor) -> None:
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise CheckpointError(f"ONNX Runtime refuses the export: {first_line(error)}") from error
    for size in (1, TRIALS):
        outputs = [session.run(None, {"photos": part.numpy()})[0] for part in photos.split(size)]
        gaps = (torch.cat(list(map(torch.from_numpy, outputs))) - expected).abs().amax(1)
        # Rounding can swap two equally near neighbours in the odd photo.
        if not gaps.median() <= TOLERANCE:
            raise CheckpointError(
                f"the ONNX model's logits are {gaps.median():.2g} off PyTorch's, so it was not "
                "written; use another backbone"
            )


def _textures(size: int) -> Tensor:
    """Noise with detail at every scale, as photos have."""
    generator = torch.Generator().manual_seed(0)
    layers = (torch.randn(TRIALS, 3, n, n, generator=generator) for n in (2, 5, 13, 37, 101))
    return torch.stack([interpolate(x, (size, size), mode="bilinear") for x in layers]).sum(0) / 2


@contextmanager
def _exporter() -> Iterator[None]:
    """Hide its notes to developers, and give its failure in one line."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    try:
        log.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    except torch.onnx.OnnxExporterError as error:
        raise CheckpointError(
            f"ONNX cannot express this model ({first_line(error.__cause__ or error)}); use "
            "another backbone"
        ) from error
    finally:
        log.setLevel(level)
