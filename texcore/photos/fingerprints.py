"""Remember which photos a model has learnt from, without storing them or their paths."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from texcore.parallel import read_ahead

SIZE = 6  # bytes: 100,000 photos checked against 100,000 others clash once in 28,000 times


def digest(path: Path) -> bytes:
    """The SHA-256 of a file's content; empty if it cannot be read, which decoding will report."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except (OSError, ValueError):  # the latter for a NUL in its name
        return b""


def fingerprints(paths: Sequence[Path]) -> list[bytes]:
    """A short :func:`digest` of each file."""
    return [value[:SIZE] for _, value in read_ahead(digest, paths) if isinstance(value, bytes)]


def pack(values: Iterable[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(set(values)))).decode()


def unpack(text: str) -> set[bytes]:
    joined = base64.b64decode(text)
    return {joined[start : start + SIZE] for start in range(0, len(joined), SIZE)}
