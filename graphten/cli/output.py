"""What the commands print and write. A user's text stays text, in a spreadsheet too."""

import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore.messages import printable
from texcore.outputs import check_output, new_file

if TYPE_CHECKING:
    from texcore.data.copies import Copies
    from texcore.errors import PhotoError
    from texcore.scores import Scores


def cell(text: str) -> str:
    """Keep a spreadsheet from reading a name as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(text.ljust(w) for text, w in zip(row, widths, strict=True)).rstrip())


def print_scores(
    scores: "Scores | None",
    title: str,
    unreadable: Sequence["PhotoError"],
    copies: "Copies",
    style: str,
    **facts: object,
) -> None:
    if style == "json":
        errors = [{"path": error.path, "error": error.reason} for error in unreadable]
        none = dict.fromkeys(("accuracy", "balanced_accuracy", "interval"))
        figures = scores.model_dump() if scores else none
        print(json.dumps({**figures, **facts, "unreadable": errors, "copies": copies.summary()}))
    elif scores:
        rows = [(name, str(c.photos), f"{c.recall:.1%}") for name, c in scores.per_class.items()]
        print_table([("class", "photos", "recall"), *rows])
        print(f"\n{title}: {scores}")


def check_pictures(args: Namespace) -> None:
    from texcore.pictures import check_picture

    check_picture(Path(args.out), args.overwrite)
    if args.arrays:
        check_output(Path(args.arrays), args.overwrite, folder=False)


def write_arrays(args: Namespace, **arrays: Any) -> None:
    import numpy as np

    with new_file(Path(args.arrays), args.overwrite) as staged, staged.open("wb") as file:
        np.savez_compressed(file, **arrays)
