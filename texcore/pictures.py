"""Figures drawn over a photo."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from texcore.errors import InputError
from texcore.messages import printable
from texcore.outputs import check_output, new_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PREVIEW_SIDE = 1200
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".pdf", ".svg")
NAME_LENGTH = 40


def preview(image: Image.Image) -> Image.Image:
    scale = PREVIEW_SIDE / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), reducing_gap=3).convert("RGB")


def caption(name: str) -> str:
    name = printable(name)
    return name if len(name) <= NAME_LENGTH else f"{name[:NAME_LENGTH]}…"


def palette() -> NDArray[np.float64]:
    """Eighteen colours (18, 3), the most distinct first, and none of them grey."""
    from matplotlib import colormaps

    colours = np.delete(colormaps["tab20"](range(20))[:, :3], [14, 15], 0)
    return np.concatenate([colours[::2], colours[1::2]])


def check_picture(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot tell the format of {path}; end its name in .png, .jpg or .pdf")
    check_output(path, overwrite, folder=False)


@contextmanager
def new_figure(path: Path, overwrite: bool, inches: tuple[float, float]) -> Iterator["Figure"]:
    """Yield a figure in which names stay plain text, and save it if the block succeeds."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    check_picture(path, overwrite)
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(inches, layout="constrained")
        yield figure
        with new_file(path, overwrite) as staged:
            figure.savefig(staged, dpi=130, bbox_inches="tight")


def draw_map(
    image: Image.Image,
    labels: NDArray[Any],
    shares: Sequence[tuple[int, str, float]],
    path: Path,
    overwrite: bool,
) -> None:
    """``shares`` has the index, name and share of each class present, the largest first."""
    from matplotlib.patches import Patch

    colours = np.full((labels.max() + 1, 3), 0.6)
    choices = palette()
    shown, rest = shares[: len(choices)], shares[len(choices) :]
    stable = labels.max() < len(choices)  # then a class has one colour in every map
    legend = []
    for rank, (index, name, share) in enumerate(shown):
        colours[index] = choices[index if stable else rank]
        legend.append((tuple(colours[index]), f"{caption(name)}  {share:.1%}"))
    if rest:
        legend.append(((0.6,) * 3, f"{len(rest)} others  {sum(r[2] for r in rest):.1%}"))
    # Over grey, the colours are the legend's and not the materials' own.
    overlay = 0.5 * np.asarray(ImageOps.grayscale(image))[..., None] / 255 + 0.5 * colours[labels]
    overlay[:-1][labels[:-1] != labels[1:]] = overlay[:, :-1][labels[:, :-1] != labels[:, 1:]] = 1

    aspect = image.height / image.width
    with new_figure(path, overwrite, (12, 12 * aspect * 2 if aspect < 0.4 else 5)) as figure:
        panels = figure.subplots(*((2, 1) if aspect < 0.4 else (1, 2)))
        for axes, picture in zip(panels, (image, overlay), strict=True):
            axes.imshow(picture)
            axes.set_axis_off()
        patches = [Patch(color=colour) for colour, _ in legend]
        panels[1].legend(
            patches,
            [text for _, text in legend],
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
        )
