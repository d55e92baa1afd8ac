"""Progress and notices, on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

log = logging.getLogger("graphten")


def printable(text: str) -> str:
    """Spell out control characters, so that a file or class name cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def warn(message: str) -> None:
    log.warning("%s", printable(message))


def track(
    items: Iterable[T], title: str, total: int | None, *, show: bool, unit: str = "photo"
) -> Iterable[T]:
    """Add a progress bar, which appears after a second and is redrawn rarely in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    bar: Iterable[T] = tqdm(
        items, title, total, unit=unit, disable=not show, delay=1, mininterval=interval
    )
    return bar
