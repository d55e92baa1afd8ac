import functools
import hashlib
import http.server
import os
import shutil
import subprocess
import threading

import pytest
import yaml

from graphten import GraphTEN
from graphten.benchmark.downloads import Archive
from graphten.benchmark.protocols import PROTOCOLS
from graphten.catalogue import bundled
from graphten.cli import main
from graphten.names import PUBLIC_DATA
from tests.helpers import MATERIALS, ROOT, tile, write_photos

WORKFLOWS = ROOT / ".github" / "workflows"
JOBS = yaml.safe_load((WORKFLOWS / "publish.yml").read_text())["jobs"]


def run_job(name, **variables):
    """Each ``graphten`` step, with its arguments as the shell expands them."""
    for step in JOBS[name]["steps"]:
        if step.get("run", "").startswith("graphten "):
            script = f"graphten() {{ printf '%s\\n' \"$@\"; }}; {step['run']}"
            env = os.environ | {"NAMESPACE": "us"} | variables
            assert (
                main(subprocess.check_output(["bash", "-c", script], env=env, text=True).split())
                == 0
            )


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on the PATH")
def test_actionlint():
    result = subprocess.run(["actionlint", *WORKFLOWS.iterdir()], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_every_named_checkpoint_is_published(hub):
    for model in JOBS["named"]["strategy"]["matrix"]["model"]:
        run_job("named", MODEL=model, PUBLIC="yes")
    assert list(hub.repos) == [f"us/{name}" for name in bundled()]
    assert not any(repo.private for repo in hub.repos.values())
    published = GraphTEN.from_pretrained("us/convnext_tiny.fmd")
    assert published.predict(tile("gravel", 0)) == GraphTEN.from_pretrained().predict(
        tile("gravel", 0)
    )


def test_a_data_set_is_downloaded_fitted_and_published(hub, tmp_path, monkeypatch):
    assert sorted(JOBS["fitted"]["strategy"]["matrix"]["data"]) == sorted(PUBLIC_DATA)
    monkeypatch.chdir(tmp_path)
    root = write_photos(tmp_path / "source" / "dtd" / "images", range(3)).parent
    (root / "labels").mkdir()
    for number, part in enumerate(("train", "val", "test")):
        for split in range(1, 11):
            lines = [f"{material}/{number:02}.png\n" for material in MATERIALS]
            (root / "labels" / f"{part}{split}.txt").write_text("".join(lines))
    with open(shutil.make_archive("dtd", "gztar", "source"), "rb") as file:
        checksum = hashlib.file_digest(file, "md5").hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        archive = Archive(f"http://127.0.0.1:{server.server_port}/dtd.tar.gz", "md5", checksum)
        monkeypatch.setitem(PROTOCOLS, "dtd", PROTOCOLS["dtd"]._replace(archive=archive))
        try:
            run_job("fitted", DATA="dtd", PUBLIC="")
        finally:
            server.shutdown()
    repo = hub.repos["us/graphten-dtd"]
    assert repo.private
    assert all(text in repo.files["README.md"] for text in (b"Cimpoi", b"on 9 photos"))
    assert GraphTEN.from_pretrained("us/graphten-dtd").predict(tile("grass", 9))[0].label == "grass"
