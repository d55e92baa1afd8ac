"""Errors that a user can put right. Each message is one line: the cause, then the remedy."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something we were given cannot be used."""


class PhotoError(InputError):
    """One photo cannot be read. ``path`` is None for an image or array held in memory."""

    def __init__(self, path: str | None, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


class DataError(InputError):
    """A data set is missing, or is not laid out as one."""


class CheckpointError(InputError):
    """A checkpoint or a backbone's weights cannot be found, read or written."""


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def listing(names: Iterable[object], most: int = 5) -> str:
    """``'a', 'b' and 7 more``, for a message."""
    items = [repr(str(name)) for name in names]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
