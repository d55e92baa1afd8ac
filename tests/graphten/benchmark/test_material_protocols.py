import functools
import hashlib
import http.server
import json
import shutil
import threading

import pytest
import torch

from graphten.backbones import Stages
from graphten.benchmark import materials
from graphten.benchmark.downloads import Archive
from graphten.benchmark.networks import CONTROL, head_variant
from graphten.benchmark.protocols import PROTOCOLS
from tests.helpers import MATERIALS, write_photos
from texcore.errors import DataError

SMALL = ("--backbone", "resnet18.a1_in1k", "--image-size", 64)


def touch(root, paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()


def write_lists(root, splits, **parts):
    (root / "labels").mkdir()
    for number in range(1, splits + 1):
        for part, lines in parts.items():
            (root / "labels" / f"{part}{number}.txt").write_text("\n".join(lines(number)) + "\n")


def fmd(root):
    touch(root, (f"image/{c}/{n}.jpg" for c in materials.FMD_CLASSES for n in range(100)))
    touch(root, ["image/foliage/Thumbs.db", "image/foliage/a.m", "mask/glass/0.jpg"])


def listed(root, splits=10, val="val", prefix=""):
    write_photos(root / "images", range(6))

    def part(places):
        return lambda s: [f"{prefix}{c}/{(s + p) % 6:02}.png" for c in MATERIALS for p in places]

    write_lists(root, splits, **{"train": part([0, 1, 2]), val: part([3]), "test": part([4, 5])})


def gtos(root):
    touch(root, (f"color_imgs/{c}{s}/{n}.jpg" for c in "ab" for s in range(3) for n in range(2)))

    def part(places):
        return lambda s: [
            f"{c}/{c}{(s + p) % 3} {i}" for i, c in enumerate("ab", 1) for p in places
        ]

    write_lists(root, 5, train=part([0, 1]), test=part([2]))


def kth(root):
    samples = [f"{c}/{s}" for c in materials.KTH_CLASSES for s in materials.KTH_SAMPLES]
    touch(root, (f"{sample}/{n}.png" for sample in samples for n in range(2)))


def two_folders(root, other, classes):
    touch(
        root, (f"{s}/{c}/{n}.jpg" for s in ("train", other) for c in range(classes) for n in "ab")
    )


def fabrics(root):
    touch(root, (f"{c}/{s}/im_{n}.png" for c in "ab" for s in range(5) for n in range(1, 5)))


def magnetic_tile(root):
    rows = [(f"{c}/{g}-{n}.jpg", c, f"{c}{g}") for c in "ab" for g in range(5) for n in range(3)]
    touch(root, (row[0] for row in rows))
    (root / "labels.csv").write_text("\n".join(["path,label,group", *map(",".join, rows)]))


# How to make the tree; the number of splits; training and test photos in each; what to remove.
LAYOUTS = {
    "fmd": (fmd, 10, 900, 100, "image/glass/7.jpg", "glass"),
    "fmd-half": (fmd, 5, 500, 500, "image/wood", "wood"),
    "dtd": (listed, 10, 12, 6, "labels/val9.txt", "val9"),
    "minc2500": (
        lambda r: listed(r, 5, "validate", "images/"),
        5,
        12,
        6,
        "images/grass/01.png",
        "01",
    ),
    "gtos": (gtos, 5, 8, 4, "color_imgs/b1", "b1"),
    "kth-tips2b": (kth, 4, 22, 66, "cork/sample_c", "sample_c"),
    "kth-tips2b-3v1": (kth, 4, 66, 22, "cork/sample_c/1.png", "sample_c"),
    "gtos-mobile": (lambda r: two_folders(r, "test", 31), 1, 62, 62, "test/17", "17"),
    "dtd72": (lambda r: two_folders(r, "val", 47), 2, 94, 94, "val/17/a.jpg", "17"),
    "fabrics": (fabrics, 5, 32, 8, "a/3/im_2.png", "im_2"),
    "magnetic-tile": (magnetic_tile, 5, 24, 6, "b/2-1.jpg", "2-1"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_official_layouts(tmp_path, name):
    make, splits, train, test, part, named = LAYOUTS[name]
    make(tmp_path)
    task = PROTOCOLS[name].load(tmp_path, 0)
    assert [(len(s.train), len(s.test)) for s in task.splits] == [(train, test)] * splits
    for split in task.splits:
        assert not set(task.groups[split.train].tolist()) & set(task.groups[split.test].tolist())
    (shutil.rmtree if (tmp_path / part).is_dir() else type(tmp_path).unlink)(tmp_path / part)
    with pytest.raises(DataError, match=f"incomplete.*{named}"):
        PROTOCOLS[name].load(tmp_path, 0)


def test_dtds_real_lists(shared, tmp_path):
    lists = {
        p: (shared / f"split_lists/dtd/{p}1.txt").read_text().split()
        for p in ("train", "val", "test")
    }
    touch(tmp_path / "images", (line for lines in lists.values() for line in lines))
    write_lists(tmp_path, 10, **{part: lambda _, x=lines: x for part, lines in lists.items()})
    task = PROTOCOLS["dtd"].load(tmp_path, 0)
    assert (len(task.photos), len(task.classes), len(task.splits[0].train)) == (5640, 47, 3760)


def test_the_ablation_runs_the_backbone_once_for_each_photo(cli, tmp_path, monkeypatch):
    listed(tmp_path)
    seen, maps = [], Stages.maps
    monkeypatch.setattr(Stages, "maps", lambda self, x: seen.append(len(x)) or maps(self, x))
    command = ("benchmark", "dtd", "--root", tmp_path, *SMALL, "--splits", 2, "--format", "json")
    report = json.loads(cli(*command, "--ablation").out)
    assert sum(seen) == 18 + 1  # and one blank photo, to learn the stages' widths
    papers = {name: row["paper_accuracy"] for name, row in report["ablation"].items()}
    assert papers == {
        "FE": 0.654,
        "+ earlier stages": None,
        "+CAG": 0.745,
        "+MAG": 0.778,
        "+PE": 0.791,
        "all, without edges": None,
        "+ second order": None,
    }
    assert report["balanced_accuracy"] == sum(report["splits"].values()) / 2 > 0.7
    assert report["settings"]["backbone"] == "resnet18.a1_in1k"


def test_a_recipe_under_a_protocol(cli, tmp_path):
    listed(tmp_path)
    training = ("--recipe", "paper", "--epochs", 1, "--splits", 1, "--out", tmp_path / "runs")
    result = cli("benchmark", "dtd", "--root", tmp_path, *SMALL, *training)
    assert (result.status, "79.10%" in result.out) == (0, True)
    assert (tmp_path / "runs" / "graphten" / "1" / "curves.png").exists()


@pytest.mark.parametrize(
    ("kind", "suffix", "algorithm"), [("gztar", "tar.gz", "md5"), ("zip", "zip", "sha256")]
)
def test_download(cli, tmp_path, monkeypatch, kind, suffix, algorithm):
    listed(tmp_path / "source" / "dtd")
    shutil.make_archive(tmp_path / "dtd", kind, tmp_path / "source")
    checksum = hashlib.new(algorithm, (tmp_path / f"dtd.{suffix}").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    root = tmp_path / "data" / "dtd"

    def run(name, checksum):
        archive = Archive(f"http://127.0.0.1:{server.server_port}/{name}", algorithm, checksum)
        monkeypatch.setitem(PROTOCOLS, "dtd", PROTOCOLS["dtd"]._replace(archive=archive))
        return cli(
            "benchmark", "dtd", "--root", root, "--download", "--method", "mth", "--splits", 1
        )

    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            assert "cannot download" in run("missing.zip", checksum).err
            assert "checksum" in run(f"dtd.{suffix}", "0" * len(checksum)).err
            assert not root.exists()
            assert run(f"dtd.{suffix}", checksum).status == 0
            assert run("missing.zip", checksum).status == 0  # it is not fetched again
        finally:
            server.shutdown()
    assert sorted(path.name for path in root.iterdir()) == ["images", "labels"]


def test_in_the_control_no_node_hears_from_another_place(model):
    head, _ = head_variant(model, CONTROL)
    assert head.state_dict().keys() == model.head.state_dict().keys()
    fine, coarse = torch.randn(2, 256, 6, 6), torch.randn(2, 512, 3, 3)
    before = head.correlation(fine, coarse)
    fine[1, :, 0, 0] += 1
    coarse[1, :, 2, 2] += 1
    moved = (head.correlation(fine, coarse) - before).abs().amax(1) > 1e-6
    assert moved.nonzero().tolist() == [[1, 0, 0], [1, 4, 4], [1, 4, 5], [1, 5, 4], [1, 5, 5]]
