import json

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.feature import local_binary_pattern

from graphten import names
from graphten.benchmark import baselines, tiles
from graphten.benchmark.protocols import PROTOCOLS
from tests.helpers import MATERIALS, tile


@pytest.fixture
def outex(tmp_path):
    (tmp_path / "images").mkdir()
    for label, material in enumerate(MATERIALS):
        for n in range(12):
            tile(material, n).save(tmp_path / "images" / f"{label}_{n}.bmp")
    for problem, test in (("000", range(6, 9)), ("001", range(9, 12))):
        (tmp_path / problem).mkdir()
        lists = {
            "classes": [f"{name}\t{label}\t1" for label, name in enumerate(MATERIALS)],
            "train": [f"{label}_{n}.bmp {label}" for label in range(3) for n in range(6)],
            "test": [f"{label}_{n}.bmp {label}" for label in range(3) for n in test],
        }
        for name, lines in lists.items():
            (tmp_path / problem / f"{name}.txt").write_text("\r\n".join([str(len(lines)), *lines]))
    return tmp_path


def test_the_command_line_knows_every_protocol():
    assert tuple(PROTOCOLS) == names.PROTOCOLS


@pytest.mark.parametrize(
    ("method", "classifier"),
    [("texton", "ridge"), ("ulbp", "libsvm"), ("ltp", "naive-bayes"), ("clbp", "liblinear")],
)
def test_outex_tc12(cli, outex, method, classifier):
    options = ("--method", method, "--classifier", classifier, "--format", "json")
    report = json.loads(cli("benchmark", "outex-tc12", "--root", outex, *options).out)
    assert (list(report["splits"]), report["photos"]) == (["tl84", "horizon"], 36)
    assert report["interval"][0] < report["balanced_accuracy"] <= report["interval"][1]
    assert report["accuracy"] > 0.7


def test_an_incomplete_outex_is_refused(cli, outex):
    assert "96.10%" in cli("benchmark", "outex-tc10", "--root", outex, "--method", "ctm").out
    (outex / "images" / "1_7.bmp").unlink()
    result = cli("benchmark", "outex-tc10", "--root", outex)
    assert (result.status, "1_7.bmp" in result.err) == (2, True)
    (outex / "000" / "test.txt").write_text("9\n0_6.bmp 0")
    assert "test.txt has 1 entries" in cli("benchmark", "outex-tc10", "--root", outex).err


@pytest.mark.parametrize(
    ("protocol", "classes", "each"), [("brodatz", 30, 16), ("uiuc-tiles", 25, 15)]
)
def test_tiles_are_disjoint_with_two_of_each_class_for_training(tmp_path, protocol, classes, each):
    numbers = np.arange(25, dtype=np.uint8).reshape(5, 5).repeat(128, 0).repeat(128, 1)
    for n in range(classes):
        with pytest.raises(ValueError, match=r"incomplete|no labelled"):
            PROTOCOLS[protocol].load(tmp_path, 0)
        (tmp_path / f"{n}").mkdir()
        Image.fromarray(numbers).save(tmp_path / f"{n}" / "1.png")
    task = PROTOCOLS[protocol].load(tmp_path, 0)
    assert len({tuple(np.unique(photo)) for photo in task.photos[:each]}) == each
    assert len({tuple(split.train.tolist()) for split in task.splits}) == tiles.REPEATS
    for _, train, test in task.splits:
        assert task.targets[train].bincount().tolist() == [2] * classes
        assert sorted([*train.tolist(), *test.tolist()]) == list(range(classes * each))


def test_baselines_agree_with_scikit_images_lbp():
    grey = data.gravel()[:64, :64]
    codes = local_binary_pattern(grey, 8, 1, "uniform")[1:-1, 1:-1].astype(int)
    expected = np.bincount(codes.ravel())
    assert np.abs(baselines.clbp(grey).reshape(10, -1).sum(1) - expected).sum() < 20
    assert np.array_equal(baselines.ltp(grey)[:10], baselines.ltp(255 - grey)[10:])
    assert baselines.ltp(grey // 64).tolist() == [62 * 62, *[0] * 9] * 2


def test_texton_models_work_with_every_command(cli, photos, tmp_path):
    model = tmp_path / "m"
    assert cli("fit", photos, "--out", model, "--method", "texton").status == 0
    assert cli("predict", photos / "grass", "--model", model).out.split()[0] == "grass"
    assert "accuracy 100.0%" in cli("evaluate", photos, "--model", model).out
    assert cli("features", photos, "--model", "texton.outex", "--out", model / "f.npy").status == 0
    assert "texton.outex" in cli("list").out
    assert (
        cli("fit", photos, "--out", model / "x", "--method", "ctm", "--backbone", "a").status == 2
    )
