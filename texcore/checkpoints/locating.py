"""Find a checkpoint by bundled name, folder or Hub repo."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from texcore.checkpoints.storage import CONFIG, WEIGHTS
from texcore.errors import CheckpointError, first_line, listing

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def bundled_in(folder: Path) -> dict[str, Path]:
    return {config.parent.name: config.parent for config in sorted(folder.glob(f"*/{CONFIG}"))}


def locate(
    source: str | os.PathLike[str], bundled: Mapping[str, Path], revision: str | None = None
) -> Path:
    """The local folder of ``source``. A folder of the user's wins over a name."""
    if os.path.isdir(source):
        return Path(source)
    if isinstance(source, str):
        if source in bundled:
            return bundled[source]
        if REPO_ID.fullmatch(source) and not os.path.isdir(os.path.dirname(source)):
            folder = download(source, CONFIG, revision).parent
            download(source, WEIGHTS, revision=folder.name)  # the cache names it by commit
            return folder
    raise CheckpointError(
        f"there is no model {os.fspath(source)!r}; give a checkpoint folder, a Hub repo as "
        f"owner/name, or one of {listing(bundled)}"
    )


def download(repo: str, filename: str, revision: str | None) -> Path:
    """One file of a Hub repo, through the Hub client's cache."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repo, filename, revision=revision))
    except errors.LocalEntryNotFoundError as error:
        pinned = f" --revision {revision}" if revision else ""
        files = f"{CONFIG} {WEIGHTS}" if filename == CONFIG else filename
        raise CheckpointError(
            f"{repo} is not in the cache and the Hub cannot be reached; when online, run: "
            f"hf download {repo} {files}{pinned}"
        ) from error
    except errors.EntryNotFoundError as error:
        raise CheckpointError(f"the Hub repo {repo} has no {filename}; use another") from error
    except errors.RepositoryNotFoundError as error:
        raise CheckpointError(
            f"{repo} is neither a folder nor a Hub repo that you may read; check the name, "
            "or run: hf auth login"
        ) from error
    except (OSError, errors.HFValidationError) as error:
        raise CheckpointError(f"cannot download {repo}: {first_line(error)}") from error
