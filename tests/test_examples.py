import runpy
import sys

import pytest

from graphten import GraphTEN
from tests.helpers import MATERIALS, ROOT, tile


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name, *args):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, args)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_demo(run):
    assert run("demo").splitlines()[-1].count("gravel") == 5


def test_predict(run, photos):
    assert run("predict", photos / "gravel").count("stone") > 4


@pytest.mark.parametrize("name", ["fit_folder", "finetune"])
def test_making_a_model(run, photos, name):
    run(name, photos, "model")
    answers = GraphTEN.from_pretrained("model").predict([tile(m, 20) for m in MATERIALS])
    assert tuple(answer.label for answer in answers) == MATERIALS


def test_own_network(run):
    assert run("own_network") == "(2, 5)\n"


def test_textons_sklearn(run, photos):
    assert int(run("textons_sklearn", photos).split()[1].rstrip("%")) > 70
