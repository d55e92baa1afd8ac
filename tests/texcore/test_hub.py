import os
import shutil
import time
import traceback

import pytest

import texton
from graphten import GraphTEN, InputError
from graphten.cli import main
from tests.helpers import MATERIALS, python, tile
from tests.hub_server import TOKEN
from texton import TextonClassifier

NEW = [tile(material, 20) for material in MATERIALS]


@pytest.fixture(scope="module")
def small(photos):
    return texton.fit(photos, method="mth")


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)


@pytest.mark.parametrize("family", ["model", "small"])
def test_round_trip(hub, family, request, tmp_path):
    model = request.getfixturevalue(family)
    assert model.push_to_hub("me/mine").startswith(f"{hub.url}/me/mine/commit/")
    repo = hub.repos["me/mine"]
    assert (repo.private, len(repo.commits)) == (True, 1)
    assert sorted(repo.files) == ["README.md", "config.json", "model.safetensors"]
    assert b'from_pretrained("me/mine")' in repo.files["README.md"]
    load, cache = type(model).from_pretrained, tmp_path / "mine"
    with pytest.raises(InputError, match="not in the cache"):
        load("me/mine", cache_dir=cache, local_files_only=True)
    assert load("me/mine", cache_dir=cache).predict(NEW) == model.predict(NEW)
    hub.repos.clear()
    assert load("me/mine", cache_dir=cache, local_files_only=True).config == model.config


def test_the_command_uploads_no_other_file(hub, small, tmp_path):
    small.save_pretrained(tmp_path / "m")
    (tmp_path / "m" / "private.jpg").touch()
    env = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
    result = python("-m", "graphten", "push", tmp_path / "m", "me/mine", "--public", env=env)
    assert (result.returncode, TOKEN in result.stdout + result.stderr) == (0, False)
    assert (hub.repos["me/mine"].private, len(hub.repos["me/mine"].files)) == (False, 3)


def test_nothing_goes_to_a_public_repo_unasked(hub, small):
    small.push_to_hub("me/open", private=False)
    with pytest.raises(InputError, match="is public"):
        small.push_to_hub("me/open")
    assert len(hub.repos["me/open"].commits) == 1


def test_all_files_come_from_one_commit(hub, small, photos):
    texton.fit(photos, method="tcm").push_to_hub("me/other")
    small.push_to_hub("me/mine")
    repo = hub.repos["me/mine"]
    (first,) = repo.commits

    def commit_meanwhile(method, path):
        if method == "GET" and path.endswith("config.json"):
            repo.commit({"model.safetensors": hub.repos["me/other"].files["model.safetensors"]})

    hub.fault = commit_meanwhile
    assert TextonClassifier.from_pretrained("me/mine").predict(NEW) == small.predict(NEW)
    assert len(repo.commits) > 1
    assert TextonClassifier.from_pretrained("me/mine", revision=first).config == small.config


def test_a_private_repo_needs_its_token(hub, small, monkeypatch):
    small.push_to_hub("me/mine")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    for refused in (TextonClassifier.from_pretrained, small.push_to_hub):
        with pytest.raises(InputError, match="hf auth login"):
            refused("me/mine")
    assert TextonClassifier.from_pretrained("me/mine", token=TOKEN).config == small.config


def test_a_malformed_token_is_not_printed(hub, small):
    with pytest.raises(InputError) as caught:
        small.push_to_hub("me/mine", token=f"{TOKEN}\n")
    assert "secretsecret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.usefixtures("no_waiting")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(401, "login"), (404, "404"), (429, "try again"), (500, "try again"), ("cut", "cannot")],
)
def test_a_fault_gets_one_line_and_a_retry_works(hub, small, fault, cause):
    for call, step in (
        (small.push_to_hub, "/commit/"),
        (TextonClassifier.from_pretrained, ".safet"),
    ):
        hub.fault = lambda method, path, step=step: fault if step in path else None
        with pytest.raises(InputError, match=cause) as caught:
            call("me/mine")
        assert "\n" not in str(caught.value)
        hub.fault = lambda method, path: None
        result = call("me/mine")
    assert (result.predict(NEW), len(hub.repos["me/mine"].commits)) == (small.predict(NEW), 1)


def test_what_is_not_there(hub, small):
    small.push_to_hub("me/mine")
    with pytest.raises(InputError, match="neither a folder nor a Hub repo"):
        GraphTEN.from_pretrained("me/none")
    with pytest.raises(InputError, match="no revision 'v9'"):
        GraphTEN.from_pretrained("me/mine", revision="v9")
    with pytest.raises(InputError, match="holds a 'texton' model"):
        GraphTEN.from_pretrained("me/mine")


def test_edits_here_and_on_the_hub_survive_a_push(hub, small, tmp_path):
    small.save_pretrained(tmp_path / "first")
    folder = shutil.copytree(tmp_path / "first", tmp_path / "m")
    assert main(["push", str(folder), "me/mine"]) == 0
    repo, card = hub.repos["me/mine"], folder / "README.md"
    repo.commit({"README.md": repo.files["README.md"].replace(b"unknown", b"mit") + b"There.\n"})
    card.write_text(card.read_text().replace("No terms of use are stated.", "Ask me."))
    for _ in range(2):
        TextonClassifier.from_pretrained(folder).push_to_hub("me/mine")
        pushed = repo.files["README.md"].decode()
        counts = [pushed.count(text) for text in ("license: mit", "There.", "Ask me.", "No terms")]
        assert counts == [1, 1, 1, 0]


@pytest.mark.usefixtures("no_waiting")
def test_a_card_that_cannot_be_fetched_is_not_overwritten(hub, small):
    small.push_to_hub("me/mine")
    hub.fault = lambda method, path: 500 if path.endswith("README.md") else None
    with pytest.raises(InputError, match="try again"):
        small.push_to_hub("me/mine")
    assert len(hub.repos["me/mine"].commits) == 1
