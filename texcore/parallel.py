"""Work ahead on threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from texcore.errors import PhotoError

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(os.cpu_count() or 1, 8)


def read_ahead(
    read: Callable[[T], R], items: Iterable[T], ahead: int = 2 * THREADS
) -> Iterator[tuple[T, R | PhotoError]]:
    """Yield each item with ``read(item)``, or with the PhotoError that this raised."""

    def attempt(item: T) -> tuple[T, R | PhotoError]:
        try:
            return item, read(item)
        except PhotoError as error:
            return item, PhotoError(error.path, error.reason)  # drops the frames and their pixels

    pending: deque[Future[tuple[T, R | PhotoError]]] = deque()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
