import csv
import io
import json
import shutil

import numpy as np
import pytest

from tests.helpers import MATERIALS, python, tile, write_photos

SMALL = ("--backbone", "resnet18.a1_in1k", "--image-size", 64)


@pytest.fixture
def mixed(tmp_path, monkeypatch):
    """Two good photos, one with a hostile name, around a broken one."""
    monkeypatch.chdir(tmp_path)
    names = ["=1+1\x1b[2J.png", "broken.jpg", "c.png"]
    tile("brick", 20).save(names[0])
    (tmp_path / names[1]).write_bytes(b"not a photo")
    tile("grass", 20).save(names[2])
    return names


def test_predict_jsonl(cli, checkpoint, mixed):
    result = cli("predict", *mixed, "--model", checkpoint, "--format", "jsonl", "--top", 2)
    first, broken, last = map(json.loads, result.out.splitlines())
    assert result.status == 1
    assert list(first) == ["path", "label", "probability", "top", "unfamiliar"]
    assert (first["path"], first["label"], last["label"]) == (mixed[0], "brick", "grass")
    assert first["top"][0] == {"label": "brick", "probability": first["probability"]}
    assert len(first["top"]) == 2
    assert broken == {"path": "broken.jpg", "error": "is not a photo in a known format"}


def test_names_stay_text_in_csv_and_table(cli, checkpoint, mixed):
    out = cli("predict", ".", "--model", checkpoint, "--format", "csv").out
    rows = [(r["path"], r["label"], bool(r["error"])) for r in csv.DictReader(io.StringIO(out))]
    assert rows == [(f"'{mixed[0]}", "brick", 0), (mixed[1], "", 1), (mixed[2], "grass", 0)]
    table = cli("predict", ".", "--model", checkpoint).out
    assert [line.split()[0] for line in table.splitlines()] == ["brick", "ERROR", "grass"]
    assert "\x1b" not in table


def test_features(cli, model, checkpoint, mixed):
    expected = model.embed(mixed[::2]).numpy()
    for name in ("f.npz", "f.npy", "f.csv"):
        assert cli("features", *mixed, "--model", checkpoint, "--out", name).status == 1
    assert list(np.load("f.npz")["paths"]) == mixed[::2]
    np.testing.assert_array_equal(np.load("f.npz")["features"], expected)
    np.testing.assert_array_equal(np.load("f.npy"), np.insert(expected, 1, np.nan, 0))
    with open("f.csv") as file:
        rows = [row[1:] for row in csv.reader(file)][1:]
    np.testing.assert_array_equal(np.array(rows, np.float32), expected)
    assert cli("features", "c.png", "--model", checkpoint, "--out", "f.npy").status == 2
    assert len(np.load("f.npy")) == 3


def test_fit_then_evaluate(cli, photos, tmp_path, caplog):
    data = tmp_path / "data"
    shutil.copytree(photos, data / "train")
    write_photos(data / "val", range(20, 22))
    (data / "train" / "brick" / "empty.jpg").touch()
    (data / "train" / "grass" / "cut.png").write_bytes((photos / "grass/00.png").read_bytes()[:999])

    result = cli("fit", data, "--out", tmp_path / "m", "--format", "json", *SMALL)
    report = json.loads(result.out)
    assert (result.status, report["photos"], len(report["unreadable"])) == (1, 24, 2)
    assert report["interval"][0] < report["balanced_accuracy"] <= report["interval"][1]
    assert all(text in caplog.text for text in ("empty.jpg", "cut.png", "Left out 2"))

    result = cli("evaluate", data, "--model", tmp_path / "m", "--format", "json")
    report = json.loads(result.out)
    assert (result.status, report["split"], report["photos"]) == (0, "val", 6)
    assert "The validation split" in cli("evaluate", data, "--model", tmp_path / "m").out


def test_list(cli):
    assert "convnext_tiny.fmd (default)" in cli("list").out
    entry = json.loads(cli("list", "--format", "json").out)[0]
    assert ("wood" in entry["classes"], entry["license"]) == (True, "research-only")
    assert min(entry[key] for key in ("balanced_accuracy", "megabytes", "photos_per_second")) > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "nowhere", "--out", "m"], "nowhere does not exist"),
        (["fit", "one", "--out", "m"], "only the class 'brick'"),
        (["fit", "empty", "--out", "m"], "no photos in 'void'"),
        (["fit", "good", "--out", "m", "--backbone", "nope"], "unknown backbone"),
        (["fit", "good", "--out", "one"], "--overwrite"),
        (["fit", "good", "--out", "good/brick/00.png/m"], "cannot write"),
        (["fit", "good", "--out", "m", *SMALL, "--device", "gpu"], "cannot use the device"),
        (["fit", "good", "--out", "m", *SMALL, "--value-range", 9, 1], "rising"),
        (["predict", "good", "--model", "nope"], "there is no model 'nope'"),
        (["features", "good", "--out", "f.txt"], ".npz"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name, materials in (("one", MATERIALS[:1]), ("empty", MATERIALS), ("good", MATERIALS)):
        write_photos(tmp_path / name, range(2), materials)
    (tmp_path / "empty" / "void").mkdir()
    result = cli(*arguments)
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert cause in result.err
    assert not (tmp_path / "m").exists()


def test_offline_with_an_empty_cache(checkpoint, photos, offline, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    offline["TMPDIR"] = str(scratch)
    predict = ("-m", "graphten", "predict", photos / "brick" / "00.png")
    result = python(*predict, env=offline)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "hf download timm/convnext_tiny.fb_in22k" in result.stderr

    result = python("-X", "importtime", *predict, "--model", checkpoint, env=offline, cwd=tmp_path)
    assert (result.returncode, result.stdout.split()[0]) == (0, "brick")
    assert "| lightning" not in result.stderr
    assert list(scratch.glob("*.py")) == []


def test_help_does_not_load_torch():
    result = python("-X", "importtime", "-m", "graphten", "fit", "--help")
    assert "--backbone" in result.stdout
    assert "argparse" in result.stderr
    assert "torch" not in result.stderr
