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
    if is_main_process():
        log.warning("%s", printable(message))


def tell(message: str, *, show: bool = True) -> None:
    if show and is_main_process():
        print(printable(message), file=sys.stderr)


def is_main_process() -> bool:
    """Of several processes that work together, the one that speaks and writes."""
    distributed = sys.modules.get("torch.distributed")  # there is no group without it
    joined = distributed and distributed.is_available() and distributed.is_initialized()
    return not (distributed and joined and distributed.get_rank())


def track(
    items: Iterable[T], title: str, total: int | None, *, show: bool, unit: str = "photo"
) -> Iterable[T]:
    """Add a progress bar, which appears after a second and is redrawn rarely in a log file."""
    show = show and is_main_process()
    interval = 0.2 if sys.stderr.isatty() else 10
    bar: Iterable[T] = tqdm(
        items, title, total, unit=unit, disable=not show, delay=1, mininterval=interval
    )
    return bar
