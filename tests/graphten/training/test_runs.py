import csv
import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from graphten import GraphTEN, GraphTENModule, InputError, MaterialDataModule, fit, train
from graphten.training.recipes import RECIPES
from tests.helpers import SMALL, python

NETWORK = {"backbone": "resnet18.a1_in1k", "image_size": 64}
FLAGS = ("--backbone", "resnet18.a1_in1k", "--image-size", "64")


def curves(folder):
    with (folder / "curves.csv").open() as file:
        return list(csv.DictReader(file))


def adjust(monkeypatch, name, patience=None, **module):
    recipe = RECIPES[name]._replace(patience=patience, module=RECIPES[name].module | module)
    monkeypatch.setitem(RECIPES, name, recipe)


def interrupt(monkeypatch, at_step):
    step = GraphTENModule.training_step

    def interrupted(self, *args):
        if self.global_step == at_step:
            monkeypatch.setattr(GraphTENModule, "training_step", step)
            raise KeyboardInterrupt
        return step(self, *args)

    monkeypatch.setattr(GraphTENModule, "training_step", interrupted)


def test_finetune_from_the_command_line(cli, photos, tmp_path):
    command = ("fit", photos, "--out", tmp_path, "--finetune", "--epochs", 2, *FLAGS)
    result = cli(*command, "--format", "json")
    report = json.loads(result.out)
    assert (result.status, report["photos"], report["epochs"]) == (0, 5, 2)
    assert report["interval"][0] < report["balanced_accuracy"]
    assert "Training" in result.err
    names = ["README.md", "config.json", "curves.csv", "curves.png", "model.safetensors"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    losses = [float(row["val_loss"]) for row in curves(tmp_path)]
    assert GraphTEN.from_pretrained(tmp_path).config.training.kept_epoch == losses.index(
        min(losses)
    )
    assert "already exists" in cli(*command).err


def test_a_harmful_run_stops_early_and_keeps_its_start(photos, tmp_path, monkeypatch):
    adjust(monkeypatch, "finetune", patience=2, backbone_learning_rate=1.0)
    model = train(photos, tmp_path, network=NETWORK)
    start = fit(MaterialDataModule(photos), **SMALL)
    assert (model.config.training.kept_epoch, model.config.training.epochs) == (0, 2)
    assert_close(model.state_dict(), start.state_dict(), rtol=0, atol=0)
    assert model.estimate == start.estimate


def test_a_nan_loss_keeps_the_last_good_state(cli, photos, tmp_path, monkeypatch, caplog):
    adjust(monkeypatch, "finetune", backbone_learning_rate=1e30)
    assert cli("fit", photos, "--out", tmp_path, "--finetune", *FLAGS).status == 1
    assert "turned NaN" in caplog.text
    assert all(t.isfinite().all() for t in load_file(tmp_path / "model.safetensors").values())


def test_the_papers_recipe(photos, tmp_path, monkeypatch):
    optimizers, configure = [], GraphTENModule.configure_optimizers
    monkeypatch.setattr(
        GraphTENModule,
        "configure_optimizers",
        lambda m: optimizers.append(configure(m)) or optimizers[-1],
    )
    model = train(photos, tmp_path, recipe="paper", network=NETWORK, epochs=1)
    (optimizer,) = optimizers
    groups = optimizer.param_groups
    assert isinstance(optimizer, torch.optim.SGD)
    assert {(g["lr"], g["momentum"], g["weight_decay"]) for g in groups} == {(0.004, 0.9, 0.001)}
    assert sum(len(group["params"]) for group in groups) == len(list(model.parameters()))
    assert model.config.head.windows == (3, 5, 7)


@pytest.mark.parametrize(("recipe", "step"), [("finetune", 5), ("paper", 2)])
def test_ctrl_c_then_the_same_call_gives_the_same_run(photos, tmp_path, monkeypatch, recipe, step):
    adjust(monkeypatch, recipe, plateau_patience=0, learning_rate=3.0)  # so that the rate drops
    options = {"recipe": recipe, "network": NETWORK, "epochs": 5}
    whole = train(photos, tmp_path / "whole", **options)
    interrupt(monkeypatch, step)
    with pytest.raises(KeyboardInterrupt):
        train(photos, tmp_path / "cut", **options)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with pytest.raises(InputError, match="unfinished run"):
        train(photos, tmp_path / "cut", **options, seed=1)
    resumed = train(photos, tmp_path / "cut", **options)
    assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert curves(tmp_path / "cut") == curves(tmp_path / "whole")
    assert float(curves(tmp_path / "whole")[-1]["next_learning_rate"]) < 3


def test_a_killed_run_resumes_to_the_same_weights(photos, tmp_path):
    command = ["-m", "graphten", "fit", photos, "--finetune", "--epochs", "4", *FLAGS, "--out"]
    assert python(*command, tmp_path / "whole").returncode == 0
    process = subprocess.Popen([sys.executable, *command, tmp_path / "cut"])
    try:
        while not (tmp_path / "cut" / "unfinished" / "last.ckpt").exists():
            assert process.poll() is None
            time.sleep(0.02)
    finally:
        process.kill()
    assert process.wait() != 0
    assert "Resuming after epoch" in python(*command, tmp_path / "cut").stderr
    whole, cut = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut"))
    assert_close(cut, whole, rtol=0, atol=0)
    assert curves(tmp_path / "cut") == curves(tmp_path / "whole")
    assert GraphTEN.from_pretrained(tmp_path / "cut").config.training.kept_epoch > 1
