"""Why a model gave its answer: the evidence, the codewords and the edges."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from graphten.drawing import draw_explanation
from graphten.head import GraphHead, last_two
from texcore.errors import InputError, listing
from texcore.inference import Runner
from texcore.photos import Photo, read_photo
from texcore.pictures import preview


@dataclass(frozen=True)
class Explanation:
    """Grids lie evenly over the whole photo. Points are pixels (x, y) of the upright photo.

    Attributes:
        evidence: (rows, columns): how much the class gains on its rivals as a position gets
            more weight in the pooling. It sums to about zero.
        codewords: (rows, columns): each position's nearest codeword.
        point: The centre of the node whose edges follow.
        within: (k, 2): its neighbours in the fine stage.
        across: (k, 2): its neighbours in the coarse stage.
        size: The photo's width and height.

    A part that the model lacks is None.
    """

    label: str
    probability: float
    evidence: NDArray[np.float32] = field(repr=False)
    codewords: NDArray[np.int64] | None = field(repr=False)
    point: tuple[float, float]
    within: NDArray[np.float32] | None = field(repr=False)
    across: NDArray[np.float32] | None = field(repr=False)
    size: tuple[int, int]
    preview: Image.Image = field(repr=False)

    def arrays(self) -> dict[str, NDArray[Any]]:
        names = ("label", "probability", "evidence", "codewords", "point", "within", "across")
        return {n: np.asarray(value) for n in names if (value := getattr(self, n)) is not None}

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a picture with a panel for each part."""
        draw_explanation(self, Path(path), overwrite)


@torch.no_grad()
def explain(
    runner: Runner, photo: Photo, point: tuple[float, float] | None, label: str | None
) -> Explanation:
    model, head = runner.model, cast(GraphHead, runner.head)
    if label is not None and label not in model.classes:
        raise InputError(f"the model has no class {label!r}; use one of {listing(model.classes)}")
    image = read_photo(photo, runner.depth)
    if point is not None and not (0 <= point[0] < image.width and 0 <= point[1] < image.height):
        raise InputError(
            f"the point {point} is outside the photo, of {image.width} × {image.height}"
        )
    batch = model.encode(read_photo(photo, runner.depth, model.min_side), None)[None]
    probabilities = runner.answers(batch)[0][0]  # exactly what predict says
    index = int(probabilities.argmax()) if label is None else model.classes.index(label)

    stages = [stage.float() for stage in runner.stages(batch)]
    maps = head.split(stages)[0][0]
    fine, coarse = last_two(maps)
    evidence = _evidence(runner, stages, fine, index)
    rows, columns = evidence.shape
    node = int(evidence.argmax())
    if point is not None:
        node = int(point[1] * rows / image.height) * columns + int(point[0] * columns / image.width)

    def centres(numbers: Tensor, stage: Tensor) -> NDArray[np.float32]:
        height, width = stage.shape[2:]
        cells = torch.stack([numbers % width, numbers // width], 1).cpu() + 0.5
        return (cells * torch.tensor([image.width / width, image.height / height])).numpy()

    codewords = within = across = None
    if head.encoding is not None and (nodes := head.nodes(maps)) is not None:
        codewords = head.encoding.assignments(nodes).argmax(2).view(rows, columns).cpu().numpy()
    if (graphs := head.correlation) is not None:
        projected = graphs.project_fine(fine), graphs.project_coarse(coarse)
        if graphs.context is not None:
            senders, receivers = graphs.context_edges(projected[0])
            within = centres(senders[receivers == node], fine)
        if graphs.multi_stage is not None:
            senders, receivers = graphs.multi_stage_edges(*projected)
            across = centres(senders[receivers == node], coarse)
    x, y = centres(torch.tensor([node]), fine)[0].tolist()
    return Explanation(
        model.classes[index],
        float(probabilities[index]),
        evidence.cpu().numpy(),
        codewords,
        (x, y),
        within,
        across,
        image.size,
        preview(image),
    )


@torch.inference_mode(False)
def _evidence(runner: Runner, stages: list[Tensor], fine: Tensor, index: int) -> Tensor:
    """The gradient of a class's logit, less the mean logit, with respect to a mask of ones."""
    mask = torch.ones(1, 1, *fine.shape[2:], device=fine.device, requires_grad=True)
    with torch.enable_grad():
        logits = runner.classifier(runner.head([*(stage.clone() for stage in stages), mask]))[0]
        return torch.autograd.grad(logits[index] - logits.mean(), mask)[0][0, 0]
