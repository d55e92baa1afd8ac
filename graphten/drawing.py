"""The picture of an explanation."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ImageOps

from texcore.pictures import caption, new_figure, palette

if TYPE_CHECKING:
    from graphten.explanation import Explanation


def draw_explanation(found: "Explanation", path: Path, overwrite: bool) -> None:
    from matplotlib.patheffects import withStroke

    width, height = found.size
    grey, extent = ImageOps.grayscale(found.preview).convert("RGB"), (0, width, height, 0)
    graphs = [
        (title, ends, colour)
        for title, ends, colour in (
            ("Edges within the fine stage", found.within, "#ffd400"),
            ("Edges from the coarse stage", found.across, "#00e0ff"),
        )
        if ends is not None
    ]
    count = 1 + (found.codewords is not None) + len(graphs)
    rows, columns = (2, 2) if count == 4 else (1, count)
    panel = 5 * float(np.clip(height / width, 0.3, 1.3)) + 0.4
    with new_figure(path, overwrite, (5 * columns, panel * rows + 0.4)) as figure:
        figure.suptitle(f"{caption(found.label)}  {found.probability:.1%}", fontsize="x-large")
        panels = list(figure.subplots(rows, columns, squeeze=False).flat)
        for number, axes in enumerate(panels):
            axes.imshow(grey if number < count - len(graphs) else found.preview, extent=extent)
            axes.set_axis_off()

        limit = float(np.abs(found.evidence).max()) + 1e-12
        panels[0].set_title("Evidence: red for, blue against")
        panels[0].imshow(
            found.evidence,
            "bwr",
            vmin=-limit,
            vmax=limit,
            alpha=0.55,
            extent=extent,
            interpolation="bilinear",
        )
        if found.codewords is not None:
            colours = palette()
            panels[1].set_title("Nearest codeword, one colour each")
            panels[1].imshow(
                colours[found.codewords % len(colours)],
                alpha=0.5,
                extent=extent,
                interpolation="nearest",
            )
        outline = [withStroke(linewidth=3.5, foreground="black")]
        for axes, (title, ends, colour) in zip(panels[count - len(graphs) :], graphs, strict=True):
            axes.set_title(title)
            for end in ends:
                line = np.stack([found.point, end]).T
                axes.plot(*line, "o-", color=colour, linewidth=1.5, path_effects=outline)
            axes.plot(*found.point, "o", color="white", markersize=11, markeredgecolor="black")
