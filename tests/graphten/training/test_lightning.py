import copy
import csv

import pytest
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.testing import assert_close
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from graphten import GraphTEN, GraphTENModule, InputError, MaterialDataModule, evaluate, fit
from graphten.backbones import Stages
from graphten.training.loading import EpochSampler
from graphten.training.module import DivergedError
from tests.helpers import DEVICES, MATERIALS, SMALL, needs_cuda, tile, write_photos

NEW = [tile(material, 20) for material in MATERIALS]


@pytest.fixture(scope="module")
def start(photos):
    return fit(MaterialDataModule(photos), **SMALL)


@pytest.fixture
def data(photos):
    return MaterialDataModule(photos, batch_size=18)  # the last batch holds one photo


def trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(**{"max_epochs": 2, "accelerator": "cpu", **quiet, **options})


def test_a_stock_trainer_with_callbacks_and_a_logger(start, data, tmp_path):
    best, logger = ModelCheckpoint(tmp_path, monitor="val_loss"), CSVLogger(tmp_path)
    callbacks = [best, EarlyStopping("val_balanced_accuracy", mode="max"), LearningRateMonitor()]
    module = GraphTENModule(copy.deepcopy(start))
    trainer(logger=logger, callbacks=callbacks, enable_checkpointing=True).fit(module, data)
    with open(f"{logger.log_dir}/metrics.csv") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["train_photos"]) for row in rows if row["train_photos"]] == [19, 19]
    assert (module.model.estimate, module.model.training) == (None, False)
    loaded = GraphTENModule.load_from_checkpoint(best.best_model_path, map_location="cpu").model
    assert tuple(answer.label for answer in loaded.predict(NEW)) == MATERIALS


@pytest.mark.parametrize(
    ("unfreeze", "expected"),
    [
        ("head", set()),
        ("last", {"layer4"}),
        ("all", {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4"}),
    ],
)
@pytest.mark.parametrize("update_batch_norm", [False, True])
def test_only_what_is_unfrozen_changes(start, data, unfreeze, expected, update_batch_norm):
    model = copy.deepcopy(start)
    module = GraphTENModule(model, unfreeze, update_batch_norm=update_batch_norm)
    trainer(max_epochs=1).fit(module.eval(), data)
    before = start.state_dict()
    changed = [name for name, v in model.state_dict().items() if not torch.equal(v, before[name])]
    assert {name.split(".")[2] for name in changed if name.startswith("backbone")} == expected
    statistics = {name.split(".")[2] for name in changed if "running_mean" in name}
    assert statistics == (expected - {"conv1"} if update_batch_norm else set())
    assert "head.correlation.context.linear.weight" in changed


def test_a_frozen_backbone_sees_each_photo_once(start, data, monkeypatch):
    seen, maps = [], Stages.maps
    monkeypatch.setattr(Stages, "maps", lambda self, x: seen.append(len(x)) or maps(self, x))
    trainer(max_epochs=3).fit(GraphTENModule(copy.deepcopy(start)), data)
    assert sum(seen) == 2 * 24  # for all three epochs, and for the threshold after them


def test_other_classes_get_a_new_classifier(start, tmp_path):
    write_photos(tmp_path, range(10, 20), ["brick", "gravel"])
    (tmp_path / "gravel").rename(tmp_path / "aggregate")
    model = copy.deepcopy(start)
    trainer(max_epochs=10).fit(GraphTENModule(model), MaterialDataModule(tmp_path))
    assert model.classes == ["aggregate", "brick"]
    assert [answer.label for answer in model.predict(NEW[::2])] == ["brick", "aggregate"]


def test_a_model_never_validates_on_photos_it_has_learnt_from(checkpoint, data, tmp_path):
    model = GraphTEN.from_pretrained(checkpoint)
    with pytest.raises(InputError, match=r"fit\(datamodule\)"):
        trainer().fit(GraphTENModule(model), data)
    write_photos(tmp_path / "train", range(10, 14))
    write_photos(tmp_path / "val", range(6, 10))  # the model has seen copies of 6 and 7
    (figures,) = trainer().validate(GraphTENModule(model), MaterialDataModule(tmp_path))
    assert figures["val_photos"] == 6


def test_validation_takes_whole_groups_and_fit_sees_the_rest(photos, tmp_path):
    paths = sorted(photos.glob("*/*"))
    rows = [f"{path},{path.parent.name},{i // 2}" for i, path in enumerate(paths)]
    (tmp_path / "a.csv").write_text("\n".join(["path,label,group", *rows]))
    data = MaterialDataModule(tmp_path / "a.csv")
    assert sorted(sample.label for sample in data.val_set) == sorted(MATERIALS * 2)
    assert not {s.group for s in data.val_set} & {s.group for s in data.train_set}
    assert fit(data, **SMALL).config.fit.photos == 18


def test_the_test_split_scores_as_evaluate_does(start, tmp_path):
    write_photos(tmp_path / "train", range(8, 12))
    write_photos(tmp_path / "test", range(12, 25), MATERIALS[1:])
    (tmp_path / "test" / "grass" / "12.png").rename(tmp_path / "test" / "gravel" / "wrong.png")
    (figures,) = trainer().test(GraphTENModule(copy.deepcopy(start)), MaterialDataModule(tmp_path))
    scores = evaluate(start, tmp_path, precision="fp32").scores
    assert figures["test_balanced_accuracy"] == pytest.approx(scores.balanced_accuracy)
    assert figures["test_accuracy"] == pytest.approx(scores.accuracy)
    assert scores.accuracy < 1


def test_batches_without_a_trainer_and_a_trainer_without_the_datamodule(photos, start):
    data = MaterialDataModule(photos, augment=v2.RandomInvert(1), num_workers=1)
    inputs, targets = next(iter(data.train_dataloader()))
    assert (inputs.shape, targets.shape) == ((16, 3, 224, 224), (16,))
    assert inputs.mean() > next(iter(data.val_dataloader()))[0].mean()
    model = copy.deepcopy(start)
    pairs = [(model.transform(photo), label) for label, photo in enumerate(NEW)]
    trainer().fit(GraphTENModule(model), DataLoader(pairs))
    assert not torch.equal(model.classifier.weight, start.classifier.weight)


@pytest.mark.parametrize(("count", "processes"), [(1, 3), (7, 2), (8, 4)])
def test_processes_draw_each_photo_once(count, processes):
    draws = [list(EpochSampler(count, processes, rank, True, 0)) for rank in range(processes)]
    assert len(set(map(len, draws))) == 1
    assert sorted(d.photo for mine in draws for d in mine if not d.padding) == list(range(count))


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bf16-mixed"),
        pytest.param("cuda", "bf16-mixed", marks=needs_cuda),
        pytest.param("cuda", "16-mixed", marks=needs_cuda),
    ],
)
@pytest.mark.parametrize("unfreeze", ["head", "all"])
def test_mixed_precision(start, data, device, precision, unfreeze):
    model = copy.deepcopy(start)
    run = trainer(accelerator=device, devices=1, precision=precision, max_epochs=1)
    run.fit(GraphTENModule(model, unfreeze), data)
    assert not torch.equal(model.classifier.weight, start.classifier.weight)
    assert run.callback_metrics["val_accuracy"] > 0.8


@pytest.mark.parametrize("device", DEVICES)
def test_a_nan_loss_stops_before_the_step(start, data, device):
    model = copy.deepcopy(start)
    model.classifier.bias.data[0] = torch.nan
    with pytest.raises(DivergedError, match="NaN in epoch 1"):
        trainer(accelerator=device, devices=1).fit(GraphTENModule(model), data)
    assert_close(model.head.state_dict(), start.head.state_dict(), rtol=0, atol=0)
