"""Fetch a data set from its authors' address."""

import hashlib
import http.client
from pathlib import Path
from typing import NamedTuple

from texcore.errors import DataError, first_line
from texcore.outputs import new_folder


class Archive(NamedTuple):
    url: str
    algorithm: str
    checksum: str


def download(archive: Archive, root: Path) -> None:
    """Unpack ``archive`` as ``root``, whole or not at all. A root with files is left alone."""
    from torchvision.datasets.utils import download_url, extract_archive

    if root.is_dir() and any(root.iterdir()):
        return
    with new_folder(root, overwrite=False) as staged:
        scratch = staged.parent
        file = scratch / archive.url.rpartition("/")[2]
        try:
            download_url(archive.url, scratch, file.name)
        except (OSError, http.client.HTTPException) as error:
            raise DataError(
                f"cannot download {archive.url} ({first_line(error)}); try again, or unpack it "
                f"in {root} yourself"
            ) from error
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, archive.algorithm).hexdigest() != archive.checksum:
                raise DataError(f"{archive.url} does not match its checksum; try again")
        extract_archive(file, scratch / "unpacked")
        entries = list((scratch / "unpacked").iterdir())
        if len(entries) == 1 and entries[0].name != "image":  # the data set's own folder
            entries = list(entries[0].iterdir())
        for entry in entries:
            entry.rename(staged / entry.name)
