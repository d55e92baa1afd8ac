"""A run's loss and accuracy by epoch, as a table and a picture."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from texcore.outputs import new_file

TABLE, PICTURE = "curves.csv", "curves.png"


def write_curves(history: Sequence[Mapping[str, float]], folder: Path) -> None:
    columns = list(dict.fromkeys(key for row in history for key in row))
    with new_file(folder / TABLE, overwrite=True) as staged, staged.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(history)

    figure = Figure((9, 3.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("loss", "balanced_accuracy"), strict=True):
        for split, label in (("train", "training"), ("val", "validation")):
            rows = [row for row in history if f"{split}_{name}" in row]
            values = [row[f"{split}_{name}"] for row in rows]
            axes.plot([row["epoch"] for row in rows], values, ".-", label=label)
        axes.set(xlabel="epoch", ylabel=name.replace("_", " "))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    with new_file(folder / PICTURE, overwrite=True) as staged:
        figure.savefig(staged)
