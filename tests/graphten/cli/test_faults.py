import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import tile
from texcore.inference import Runner
from texton import TextonClassifier

resource = pytest.importorskip("resource")


@pytest.fixture
def place(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "photos")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "fit photos --out out/m --method ctm",
        "evaluate photos --model out/m --report out/r.html",
        "features photos --model out/m --out out/f.npz",
        "map photos/brick/00.png --model out/m --out out/map.png",
    ],
)
def test_a_full_disk_leaves_the_old_output(cli, place, command):
    """A limit on file size makes real writes fail midway."""
    cli("fit", "photos", "--out", "out/m", "--method", "ctm")
    assert cli(*command.split(), "--overwrite").status == 0
    before, limits = contents("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        result = cli(*command.split(), "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, contents("out")) == (2, before)
    last = result.err.splitlines()[-1]
    assert (last.startswith("graphten: cannot write out/"), os.strerror(errno.EFBIG) in last) == (
        1,
        1,
    )


def test_a_read_only_output_is_refused_before_the_work(cli, place, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    result = cli("fit", "nowhere", "--out", "m")
    assert (result.status, result.err) == (
        2,
        f"graphten: cannot write in {place}; pick another place\n",
    )


def test_a_closed_pipe(place):
    command = [sys.executable, "-m", "graphten", "predict", "photos", "--model", "texton.outex"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_file_that_vanishes_during_a_fit(cli, place, monkeypatch):
    prepare = Runner.prepare

    def vanishing(*args, **options):
        Path("photos/grass/03.png").unlink(missing_ok=True)
        return prepare(*args, **options)

    monkeypatch.setattr(Runner, "prepare", vanishing)
    result = cli("fit", "photos", "--out", "m", "--method", "texton", "--format", "json")
    summary = json.loads(result.out)
    assert (result.status, summary["photos"]) == (1, 23)
    assert summary["unreadable"] == [
        {"path": "photos/grass/03.png", "error": os.strerror(errno.ENOENT)}
    ]
    assert TextonClassifier.from_pretrained("m").predict(tile("grass", 20))[0].label == "grass"
