import os
import threading

import pytest
from huggingface_hub import constants, hf_hub_download
from hypothesis import settings

from graphten import fit
from tests.helpers import SHARED, SMALL, write_photos
from tests.hub_server import TOKEN, Hub

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Off, so that no test depends on another; one that switches it on gets a folder of its own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAPHTEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GRAPHTEN_CACHE_GB", "0")
        yield


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Class folders of brick, grass and gravel tiles. Tests must not change it."""
    return write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def model(photos):
    """Tests must not change it."""
    return fit(photos, **SMALL)


@pytest.fixture(scope="session")
def checkpoint(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return SHARED


@pytest.fixture
def offline(tmp_path):
    """The environment of a machine with no network and an empty model cache."""
    cache = str(tmp_path / "hf")
    return {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": cache, "HF_HUB_CACHE": cache}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A logged-in client, whose calls go to a stand-in but for those for timm's backbones."""
    real = hf_hub_download
    with Hub() as server:

        def routed(repo, *args, **options):
            if repo.startswith("timm/"):
                return real(repo, *args, **options | {"token": False, "endpoint": endpoint})
            return real(repo, *args, **{"cache_dir": tmp_path / "hub"} | options)

        endpoint, template = constants.ENDPOINT, constants.HUGGINGFACE_CO_URL_TEMPLATE
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", template.replace(endpoint, server.url)
        )
        monkeypatch.setattr("huggingface_hub.hf_hub_download", routed)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
