"""Work ahead on threads, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

from texcore.errors import PhotoError

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(os.cpu_count() or 1, 8)


def serial_workers(count: int) -> ThreadPoolExecutor:
    """Threads on which torch runs single-threaded, so that they do not each start a team."""
    threads = torch.get_num_threads()
    ready = threading.Barrier(count + 1)

    def start() -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        ready.wait()

    pool = ThreadPoolExecutor(count)
    for _ in range(count):
        pool.submit(start)
    try:
        ready.wait()
    finally:
        ready.abort()  # frees the workers if we were interrupted
        torch.set_num_threads(threads)  # the workers' calls also set the default for new threads
    return pool


def attempt(read: Callable[[T], R], item: T) -> R | PhotoError:
    try:
        return read(item)
    except PhotoError as error:
        return PhotoError(error.path, error.reason)  # drops the frames and their pixels


def read_ahead(
    read: Callable[[T], R], items: Iterable[T], ahead: int = 2 * THREADS, threads: int = THREADS
) -> Iterator[tuple[T, R | PhotoError]]:
    """Yield each item with ``read(item)``, or with the PhotoError that this raised."""

    pending: deque[Future[tuple[T, R | PhotoError]]] = deque()
    pool = serial_workers(threads)
    try:
        for item in items:
            pending.append(pool.submit(lambda one: (one, attempt(read, one)), item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])
