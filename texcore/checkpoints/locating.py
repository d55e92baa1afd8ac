"""Find a checkpoint by bundled name, folder or Hub repo."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from texcore.checkpoints.hub import REPO_ID, HubOptions, download
from texcore.checkpoints.storage import CONFIG, WEIGHTS
from texcore.errors import CheckpointError, listing


def bundled_in(folder: Path) -> dict[str, Path]:
    return {config.parent.name: config.parent for config in sorted(folder.glob(f"*/{CONFIG}"))}


def locate(
    source: str | os.PathLike[str],
    bundled: Mapping[str, Path],
    revision: str | None = None,
    **hub: Unpack[HubOptions],
) -> Path:
    """The local folder of ``source``. A folder of the user's wins over a name."""
    if unknown := hub.keys() - HubOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if os.path.isdir(source):
        return Path(source)
    if isinstance(source, str):
        if source in bundled:
            return bundled[source]
        if REPO_ID.fullmatch(source) and not os.path.isdir(os.path.dirname(source)):
            folder = download(source, CONFIG, revision, **hub).parent
            download(source, WEIGHTS, folder.name, **hub)
            return folder
    if os.fspath(source).endswith(".ckpt"):
        raise CheckpointError(f"{source} is Lightning's; make it a folder with: graphten convert")
    raise CheckpointError(
        f"there is no model {os.fspath(source)!r}; give a checkpoint folder, a Hub repo as "
        f"owner/name, or one of {listing(bundled)}"
    )
