"""Write files and folders whole or not at all, and never over another unasked."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from texcore.errors import InputError

PREVIOUS = ".previous"
"""Holds a folder's old files while new ones move in. While it exists, they are the true ones."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_output(path: Path, overwrite: bool, *, folder: bool) -> None:
    """Refuse now what would fail, or destroy something, after the work is done."""
    if path.exists():
        if path.is_dir() != folder:
            raise InputError(f"{path} is not a {'folder' if folder else 'file'}; pick another name")
        if not overwrite and (not folder or any(path.iterdir())):
            raise InputError(
                f"{path} already exists; pick another name, or pass --overwrite (overwrite=True)"
            )
    home = _nearest_folder(path)
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise InputError(f"cannot write in {home}; pick another place")


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path, and move it to ``path`` if the block succeeds."""
    with _staging(path, overwrite, folder=False) as staged:
        yield staged
        _flush(staged)
        _check_not_taken(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        staged.replace(path)


@contextmanager
def new_folder(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, and move its files into ``path`` if the block succeeds.

    Other files in ``path`` are left alone. Read the folder with :func:`committed`.
    """
    with _staging(path, overwrite, folder=True) as staged:
        staged.mkdir()
        yield staged
        files = sorted(staged.iterdir())
        for file in files:
            _flush(file)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(path)
            return
        _roll_back(path)
        for file in files:
            _check_not_taken(path / file.name, overwrite)
        try:
            (path / PREVIOUS).mkdir()
            for file in files:
                if (path / file.name).exists():
                    (path / file.name).rename(path / PREVIOUS / file.name)
            for file in files:
                file.rename(path / file.name)
            (path / PREVIOUS).rename(staged / PREVIOUS)
        finally:
            _roll_back(path)


def committed(folder: Path, name: str) -> Path:
    """The file as the last completed save left it, even if a later one was killed midway."""
    previous = folder / PREVIOUS / name
    return previous if previous.exists() else folder / name


@contextmanager
def _staging(path: Path, overwrite: bool, *, folder: bool) -> Iterator[Path]:
    check_output(path, overwrite, folder=folder)
    try:
        with tempfile.TemporaryDirectory(
            prefix=".saving-", dir=_nearest_folder(path), ignore_cleanup_errors=True
        ) as scratch:
            yield Path(scratch, f"new{path.suffix}")
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise InputError(
            f"cannot write {path}: {error.strerror}; make room, or write elsewhere"
        ) from error


def _nearest_folder(path: Path) -> Path:
    path = path.absolute()
    return path if path.is_dir() else next(parent for parent in path.parents if parent.exists())


def _check_not_taken(path: Path, overwrite: bool) -> None:
    """Another program may have written there while we worked."""
    check_output(path, overwrite, folder=False)


def _flush(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _roll_back(folder: Path) -> None:
    if (folder / PREVIOUS).exists():
        for file in (folder / PREVIOUS).iterdir():
            file.replace(folder / file.name)
        (folder / PREVIOUS).rmdir()
