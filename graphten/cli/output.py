"""Tables for terminals and cells for spreadsheets, in which a user's text stays text."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from texcore.messages import printable

if TYPE_CHECKING:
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
    scores: "Scores", title: str, unreadable: Sequence["PhotoError"], style: str, **facts: object
) -> None:
    if style == "json":
        errors = [{"path": error.path, "error": error.reason} for error in unreadable]
        print(json.dumps({**scores.model_dump(), **facts, "unreadable": errors}))
        return
    rows = [(name, str(c.photos), f"{c.recall:.1%}") for name, c in scores.per_class.items()]
    print_table([("class", "photos", "recall"), *rows])
    print(f"\n{title}: {scores}")
