import copy
import json
import shutil

import pytest
import torch
import torchvision
from lightning import Trainer
from safetensors.torch import load_file, save_file
from torchvision.models.feature_extraction import create_feature_extractor

from graphten import GraphTEN, GraphTENModule, InputError, MaterialDataModule, fit
from graphten.catalogue import load
from tests.helpers import MATERIALS, ROOT, tile

NEW = [tile(material, 20) for material in MATERIALS]


def test_round_trip(model, checkpoint):
    loaded = GraphTEN.from_pretrained(checkpoint)
    assert loaded.predict(NEW) == model.predict(NEW)
    assert (loaded.config, loaded.training) == (model.config, False)
    files = sorted(checkpoint.iterdir())
    assert [file.name for file in files] == ["README.md", "config.json", "model.safetensors"]
    assert len({file.stat().st_mode for file in files}) == 1
    assert ".png" not in (checkpoint / "config.json").read_text()


@pytest.mark.parametrize("name", ["swin_tiny_patch4_window7_224", "test_vit", "test_efficientnet"])
def test_round_trip_of_other_backbones(name, tmp_path):
    model = GraphTEN(name, 2, pretrained=False)
    model.save_pretrained(tmp_path)
    assert torch.equal(GraphTEN.from_pretrained(tmp_path).embed(NEW[0]), model.embed(NEW[0]))


def test_a_loaded_model_can_be_saved_over_its_own_folder(model, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "m")
    loaded = GraphTEN.from_pretrained(folder).to(memory_format=torch.channels_last)
    with pytest.raises(InputError, match="already exists"):
        loaded.save_pretrained(folder)
    loaded.save_pretrained(folder, overwrite=True)
    assert GraphTEN.from_pretrained(folder).predict(NEW) == model.predict(NEW)


def test_a_users_module_is_passed_again(photos, checkpoint, tmp_path):
    def module():
        return create_feature_extractor(torchvision.models.resnet18(), ["layer2", "layer3"])

    model = fit(photos, backbone=module(), image_size=64, progress=False)
    model.save_pretrained(tmp_path)
    assert GraphTEN.from_pretrained(tmp_path, backbone=module()).predict(NEW) == model.predict(NEW)
    with pytest.raises(InputError, match="backbone=module"):
        GraphTEN.from_pretrained(tmp_path)
    with pytest.raises(InputError, match="leave out backbone"):
        GraphTEN.from_pretrained(checkpoint, backbone=module())


def test_a_head_alone_is_saved_only_beside_its_published_backbone(model, tmp_path):
    model.save_head(tmp_path / "head")
    loaded = GraphTEN.from_pretrained(tmp_path / "head")
    assert loaded.predict(NEW) == model.predict(NEW)
    assert loaded.config.backbone.stored
    next(loaded.backbone.parameters()).data += 1
    with pytest.raises(InputError, match="not a published one"):
        loaded.save_head(tmp_path / "changed")


def test_the_default_model_on_its_own_data(shared):
    paths = sorted((shared / "fmd" / "image").glob("*/*"))[::50]
    answers = GraphTEN.from_pretrained().predict(paths)
    assert len(paths) == 20
    assert [answer.label for answer in answers] == [path.parent.name for path in paths]


def edit_config(**changes):
    def edit(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return edit


def edit_tensors(change):
    def edit(folder):
        tensors = copy.deepcopy(load_file(folder / "model.safetensors"))
        change(tensors)
        save_file(tensors, folder / "model.safetensors")

    return edit


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (edit_config(format_version=99), "upgrade graphten"),
        (edit_config(classes=["a", "b"]), "wrong shape for 'classifier"),
        (edit_config(surprise=1), "surprise"),
        (edit_config(backbone={"name": "hf-hub:a/b", "stages": 2}), "unknown backbone"),
        (edit_config(backbone={"name": "local-dir:/etc", "stages": 2}), "unknown backbone"),
        (edit_config(backbone={"name": "vit_gigantic_patch14_224", "stages": 2}), "far more"),
        (edit_config(backbone={"name": "vgg19", "stages": 2, "stored": False}), "must hold"),
        (
            edit_config(head={"width": 1024, "codewords": 256}, classes=[*map(str, range(999))]),
            "far more",
        ),
        (edit_config(head={"windows": [1, 2]}), "one weight for each"),
        (edit_tensors(lambda t: t["classifier.bias"].fill_(torch.nan)), "unusable numbers"),
        (edit_tensors(lambda t: t.pop("classifier.bias")), "lacks 'classifier.bias'"),
        (edit_tensors(lambda t: t.update(more=torch.ones(1))), "extra tensors 'more'"),
        (lambda f: (f / "config.json").unlink(), "no config.json"),
        (lambda f: (f / "config.json").write_text("{"), "not valid JSON"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "damaged"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "no model.safet"),
        (shutil.rmtree, "there is no model"),
    ],
)
def test_loading_is_strict(checkpoint, tmp_path, damage, cause):
    folder = shutil.copytree(checkpoint, tmp_path / "m")
    damage(folder)
    with pytest.raises(InputError, match=cause) as caught:
        GraphTEN.from_pretrained(folder)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("family", ["graphten", "texton"])
def test_format_1_still_opens(family):
    """These folders are frozen: never rewrite them to make this pass."""
    folder = ROOT / "tests" / "format_1" / family
    model = load(str(folder))
    expected = json.loads((folder / "expected.json").read_text())
    answers = model.predict(NEW, precision="fp32")
    for answer, (label, probability, unfamiliarity) in zip(answers, expected, strict=True):
        assert (answer.label, answer.probability) == (label, pytest.approx(probability, abs=2e-3))
        assert answer.unfamiliarity == pytest.approx(unfamiliarity, abs=0.05)
    stored = json.loads((folder / "config.json").read_text())
    assert stored.items() <= model.config.model_dump(mode="json").items()


def test_a_lightning_ckpt_converts(cli, model, photos, tmp_path):
    module = GraphTENModule(copy.deepcopy(model))
    trainer = Trainer(max_steps=2, logger=False, default_root_dir=tmp_path, limit_val_batches=0)
    trainer.fit(module, MaterialDataModule(photos).train_dataloader())
    ckpt = trainer.checkpoint_callback.best_model_path
    assert "graphten convert" in cli("predict", photos, "--model", ckpt).err
    assert cli("convert", ckpt, "--out", tmp_path / "m").status == 0
    converted = GraphTEN.from_pretrained(tmp_path / "m").predict(NEW)
    assert converted == module.model.predict(NEW) != model.predict(NEW)


def test_a_ckpt_runs_no_code(cli, tmp_path):
    class Planted:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Planted()}, tmp_path / "a.ckpt")
    assert cli("convert", tmp_path / "a.ckpt", "--out", tmp_path / "m").status == 2
    assert not (tmp_path / "ran").exists()
