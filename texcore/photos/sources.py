"""Finding photos: in folders, and in whatever a caller passes."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from texcore.errors import DataError
from texcore.photos.decoding import is_deep

Photo: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any] | torch.Tensor
Photos: TypeAlias = Photo | Iterable[Photo]

SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jpe .jpeg .jpg .pbm .pgm .png .ppm .ras .tif .tiff "
    ".webp".split()
)
JUNK_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
)


def each_photo(photos: Photos) -> Iterator[Photo]:
    """Unroll one photo, a folder, a 4-D batch, or an iterable of any of these."""
    if isinstance(photos, str | os.PathLike) and os.path.isdir(photos):
        empty = True
        for path in find_photos(Path(photos)):
            empty = False
            yield path
        if empty:
            yield photos  # fails when read, as its own error among the results
    elif isinstance(photos, np.ndarray | torch.Tensor):
        of_paths = isinstance(photos, np.ndarray) and photos.ndim == 1 and photos.dtype.kind in "OU"
        yield from photos if photos.ndim == 4 or of_paths else [photos]
    elif isinstance(photos, str | bytes) or not isinstance(photos, Iterable):
        yield photos
    else:
        for item in photos:
            yield from each_photo(item)


def find_photos(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The photos in and below ``folder``, sorted by name, without hidden and stray files."""
    real = folder.resolve()
    if real in _above:  # a link back to a parent
        return
    photos, folders = contents(folder)
    yield from photos
    for child in folders:
        yield from find_photos(child, _above | {real})


def contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """The photos and the folders directly inside ``folder``."""
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        raise DataError(f"cannot list {folder}: {error.strerror}") from error
    entries = [e for e in entries if not e.name.startswith(".") and e.name not in JUNK_FOLDERS]
    return (
        [folder / e.name for e in entries if not e.is_dir() and _is_photo(e)],
        [folder / e.name for e in entries if e.is_dir()],
    )


def _is_photo(entry: os.DirEntry[str]) -> bool:
    """A photo's name counts even if the file is broken, so that the fault gets reported."""
    if os.path.splitext(entry.name)[1].lower() in SUFFIXES:
        return True
    if not entry.is_file():
        return False
    try:
        is_deep(Path(entry))
    except Exception:  # whatever a decoder makes of a stray file
        return False
    return True
