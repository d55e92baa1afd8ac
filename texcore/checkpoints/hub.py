"""Download from, and push to, the Hugging Face Hub."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict, Unpack

from texcore.checkpoints.card_edits import read_card
from texcore.checkpoints.cards import model_card
from texcore.checkpoints.config import Config
from texcore.checkpoints.storage import CARD, CONFIG, WEIGHTS, card_in, checkpoint_file
from texcore.errors import CheckpointError, first_line
from texcore.messages import warn

REPO_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
TOKEN = re.compile(r"Bearer .*|hf_\w{20,}")


class HubOptions(TypedDict, total=False):
    """Keywords of ``from_pretrained``, with the Hub client's meanings.

    Attributes:
        token: In place of the one from ``hf auth login`` or ``HF_TOKEN``.
        cache_dir: In place of the Hub client's cache.
        local_files_only: Use the cache alone.
    """

    token: str | bool | None
    cache_dir: str | Path | None
    local_files_only: bool


def download(repo: str, filename: str, revision: str | None, **hub: Unpack[HubOptions]) -> Path:
    """One file of a repo, through the Hub client's cache. Its folder is named by its commit."""
    from huggingface_hub import errors, hf_hub_download

    with _explaining(f"cannot download {repo}"):
        try:
            return Path(hf_hub_download(repo, filename, revision=revision, **hub))
        except errors.LocalEntryNotFoundError as error:
            if isinstance(error.__cause__, errors.HfHubHTTPError):
                raise error.__cause__ from None
            pinned = f" --revision {revision}" if revision else ""
            files = f"{CONFIG} {WEIGHTS}" if filename == CONFIG else filename
            raise CheckpointError(
                f"{repo} is not in the cache and the Hub cannot be reached; when online, run: "
                f"hf download {repo} {files}{pinned}"
            ) from None
        except errors.EntryNotFoundError:
            raise CheckpointError(f"the Hub repo {repo} has no {filename}; use another") from None
        except errors.RevisionNotFoundError:
            raise CheckpointError(f"the Hub repo {repo} has no revision {revision!r}") from None
        except errors.RepositoryNotFoundError:
            raise CheckpointError(
                f"{repo} is neither a folder nor a Hub repo that you may read; check the name, "
                "or run: hf auth login"
            ) from None


def push(folder: Path, config: Config, repo: str, private: bool, token: str | None) -> str:
    """Upload a checkpoint's three files in one commit, and return the commit's address."""
    from huggingface_hub import CommitOperationAdd, HfApi

    if not REPO_ID.fullmatch(repo):
        raise CheckpointError(f"{repo!r} is not a repo's name; give it as owner/name")
    files = {name: checkpoint_file(folder, name) for name in (CONFIG, WEIGHTS)}
    api = HfApi(token=token)
    with _explaining(f"cannot push to {repo}"):
        was_private, remote_card = None, ""
        with _if_there():
            was_private = api.model_info(repo).private
        if private and was_private is False:
            raise CheckpointError(f"{repo} is public; pass --public (private=False) to push there")
        if was_private and not private:
            warn(f"{repo} exists and stays private; make it public in its settings on the Hub")
        api.create_repo(repo, private=private, exist_ok=True)
        # Past the cache, which in an outage would yield an older card.
        with _if_there(), tempfile.TemporaryDirectory() as empty:
            remote_card = read_card(Path(api.hf_hub_download(repo, CARD, cache_dir=empty)))
        card = model_card(config, repo).merged(card_in(folder), remote_card)
        additions = [CommitOperationAdd(name, path) for name, path in files.items()]
        additions.append(CommitOperationAdd(CARD, card.encode(errors="replace")))
        return api.create_commit(repo, additions, commit_message="Upload the model").commit_url


@contextmanager
def _if_there() -> Iterator[None]:
    """The Hub answers 401, like 404, for a repo that does not exist."""
    try:
        yield
    except Exception as error:
        if _status(error) not in (401, 404):
            raise


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    """One line, without the token. The client raises its HTTP library's errors as they come."""
    try:
        yield
    except CheckpointError:
        raise
    except Exception as error:
        status = _status(error)
        if status in (401, 403):
            reason = f"the Hub refuses your token, or you have none ({status}); run: hf auth login"
        elif status == 429 or status >= 500:
            reason = f"the Hub is busy or down ({status}); try again later"
        else:
            reason = TOKEN.sub("(token)", first_line(error))
        raise CheckpointError(f"{what}: {reason}") from None


def _status(error: BaseException | None) -> int:
    if error is None:
        return 0
    response = getattr(error, "response", None)
    return _status(error.__cause__) if response is None else response.status_code
