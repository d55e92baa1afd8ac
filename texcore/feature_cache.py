"""Backbone outputs that outlive a run, so that fitting again skips the photos it has seen.

The cache is only ever a shortcut: an entry that cannot be read or written is computed instead.
"""

import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import PIL
import torch
from platformdirs import user_cache_path
from safetensors.torch import load, save

from texcore.errors import InputError, PhotoError
from texcore.inference import Row, Runner, Step, compute
from texcore.photos import Masked, Photo, path_of
from texcore.photos.fingerprints import digest

DEFAULT_GB = 2
SUFFIX = ".stages"


class _Item(NamedTuple):
    photo: Photo | Masked
    entry: Path | None
    row: Row
    cached: bool


class FeatureCache:
    """A file for each photo, named by its content and by all that shapes the outputs."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.limit = runner, _limit()
        home = os.environ.get("GRAPHTEN_CACHE") or user_cache_path("graphten")
        self.folder, self.room = Path(home) / "features", 0.0
        if self.limit and (settings := runner.model.stage_settings()) is not None:
            how = runner.depth, runner.runtime.device.type, runner.runtime.dtype
            self.settings = repr((settings, how, torch.__version__, PIL.__version__)).encode()
            with suppress(OSError):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                self.room = min(self.limit, shutil.disk_usage(self.folder).free / 4)
        self.enabled = self.room > 0

    def run(
        self, photos: Iterable[Photo | Masked], step: Step | None = None
    ) -> Iterator[Row | PhotoError]:
        """Each photo's stages, or what ``step`` makes of them, with its thumbnail."""

        def finish(items: list[_Item | PhotoError]) -> list[Row | PhotoError]:
            new = [item.row for item in items if isinstance(item, _Item) and not item.cached]
            computed = iter(compute(new, self.runner.stages))
            rows = [i if isinstance(i, PhotoError) else self._settle(i, computed) for i in items]
            return compute(rows, step) if step else rows

        try:
            yield from self.runner.stream(photos, self._prepare, finish)
        finally:
            if self.enabled:
                self._trim()

    def _prepare(self, photo: Photo | Masked) -> _Item:
        if entry := self._entry(photo):
            with suppress(OSError):
                stored = entry.read_bytes()
                if stored[4:] and stored[:4] == _check(stored[4:]):
                    os.utime(entry)
                    self.room -= len(stored)
                    tensors = load(stored[4:])
                    stages = [tensors[str(i)] for i in range(len(tensors) - 1)]
                    return _Item(photo, entry, Row(path_of(photo), stages, tensors["small"]), True)
        return _Item(photo, entry, self.runner.prepare(photo, thumbnails=True), False)

    def _settle(self, item: _Item, computed: Iterator[Row | PhotoError]) -> Row:
        if item.cached:
            return item.row
        row = next(computed)
        assert isinstance(row, Row)
        assert row.thumbnail is not None
        # The file may have changed between naming its entry and decoding it.
        if item.entry and self.room > 0 and item.entry == self._entry(item.photo):
            stages = {str(i): stage.contiguous() for i, stage in enumerate(row.values)}
            stored = save(stages | {"small": row.thumbnail})
            self.room -= len(stored)
            scratch = self.folder / f"{uuid.uuid4().hex}{SUFFIX}"
            with suppress(OSError):
                try:
                    scratch.write_bytes(_check(stored) + stored)
                    scratch.replace(item.entry)
                finally:
                    scratch.unlink(missing_ok=True)
        return row

    def _entry(self, photo: Photo | Masked) -> Path | None:
        files = (photo.photo, photo.mask) if isinstance(photo, Masked) else (photo,)
        if not self.enabled or not all(file is None or isinstance(file, Path) for file in files):
            return None
        contents = [digest(file) if isinstance(file, Path) else None for file in files]
        name = hashlib.sha256(self.settings + repr(contents).encode()).hexdigest()
        return self.folder / f"{name}{SUFFIX}"

    def _trim(self) -> None:
        """Keep the most recently used entries that fit the limit."""
        entries = []
        for path in self.folder.glob(f"*{SUFFIX}"):
            with suppress(OSError):  # another run may be trimming too
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.limit:
                with suppress(OSError):
                    path.unlink()


def _limit() -> float:
    text = os.environ.get("GRAPHTEN_CACHE_GB") or DEFAULT_GB
    try:
        return max(0, float(text)) * 1e9
    except ValueError:
        raise InputError(f"GRAPHTEN_CACHE_GB is {text!r}; set a number, or 0 for none") from None


def _check(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
