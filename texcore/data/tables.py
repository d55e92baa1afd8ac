"""Data sets listed in a CSV, as spreadsheets save them."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from texcore.data.dataset import SPLIT_NAMES, Sample, class_name
from texcore.errors import DataError

COLUMNS = ("path", "label", "group", "split", "mask")
DELIMITERS = ",;\t|"
TITLE_ROWS = 20


def read_table(table: Path) -> list[Sample]:
    """Read the columns ``path`` and ``label``, and ``group``, ``split`` and ``mask`` if present."""
    samples: dict[str, Sample] = {}
    spellings: dict[str, str] = {}
    for line, cells in _rows(table):
        where = f"{table}, line {line}"
        sample = _sample(cells, table.parent, where)
        folded = unicodedata.normalize("NFKC", sample.label).casefold().rstrip(".")
        if (other := spellings.setdefault(folded, sample.label)) != sample.label:
            raise DataError(f"{where}: {sample.label!r} is also spelt {other!r}; use one spelling")
        if samples.setdefault(os.path.abspath(sample.path), sample) != sample:
            raise DataError(f"{where}: {cells['path']!r} is listed twice, differently; keep one")
    return list(samples.values())


def _sample(cells: dict[str, str], root: Path, where: str) -> Sample:
    for column in ("path", "label"):
        if not cells[column]:
            raise DataError(f"{where}: the {column} is empty; fill it in or delete the row")
    split = cells.get("split", "train")
    if split.lower() not in SPLIT_NAMES:
        raise DataError(f"{where}: the split is {split!r}; write train, val or test")

    def located(column: str) -> Path:
        return root / cells[column].replace("\\", "/")

    return Sample(
        located("path"),
        class_name(cells["label"]),
        class_name(cells.get("group", "")).casefold() or None,
        SPLIT_NAMES[split.lower()],
        located("mask") if cells.get("mask") else None,
    )


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds data, with its line number."""
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f'{table} is not UTF-8 text; save it as "CSV UTF-8"') from None
    try:
        header, rows = _after_header(text, table)
        for line, row in rows:
            if not any(row) or _names(row) == header:
                continue
            if any(row[len(header) :]):
                raise DataError(f"{table}, line {line}: more cells than headers; quote the names")
            row += [""] * len(header)
            cells = {name: row[i] for i, name in enumerate(header) if name in COLUMNS}
            if any("\n" in cell for cell in cells.values()):
                raise DataError(f"{table}, line {line}: a name spans lines; close its quotes")
            yield line, cells
    except csv.Error as error:
        raise DataError(f"{table} is not a CSV ({error}); save it again") from None


def _after_header(text: str, table: Path) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header is the first row that, under some delimiter, names both required columns."""
    for delimiter in DELIMITERS:
        rows = _parsed(text, delimiter)
        for _, row in islice(rows, TITLE_ROWS):
            header = _names(row)
            if "path" in header and "label" in header:
                if twice := [name for name in COLUMNS if header.count(name) > 1]:
                    raise DataError(f"{table} has two {twice[0]!r} columns; keep one")
                return header, rows
    raise DataError(f"{table} has no header row with the columns 'path' and 'label'; add one")


def _parsed(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _names(row: list[str]) -> list[str]:
    return [cell.lower() for cell in row]
