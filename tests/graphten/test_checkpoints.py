import copy
import json
import shutil

import huggingface_hub
import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from skimage import data
from torchvision.models.feature_extraction import create_feature_extractor

from graphten import GraphTEN, InputError, fit
from graphten.names import BUNDLED
from tests.helpers import MATERIALS, tile

NEW = [tile(material, 20) for material in MATERIALS]


def test_round_trip(model, checkpoint):
    loaded = GraphTEN.from_pretrained(checkpoint)
    assert loaded.predict(NEW) == model.predict(NEW)
    assert (loaded.config, loaded.training) == (model.config, False)
    files = sorted(checkpoint.iterdir())
    assert [file.name for file in files] == ["README.md", "config.json", "model.safetensors"]
    assert len({file.stat().st_mode for file in files}) == 1
    assert ".png" not in (checkpoint / "config.json").read_text()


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


def test_the_default_model():
    (answer,) = GraphTEN.from_pretrained().predict(data.gravel())
    assert (answer.label, answer.probability > 0.5) == ("stone", True)
    assert all(file.stat().st_size <= 4 * 2**20 for file in BUNDLED.glob("*/*"))


def test_the_default_model_on_its_own_data(shared):
    paths = sorted((shared / "fmd" / "image").glob("*/*"))[::50]
    answers = GraphTEN.from_pretrained().predict(paths)
    assert len(paths) == 20
    assert [answer.label for answer in answers] == [path.parent.name for path in paths]


def test_both_files_of_a_hub_repo_come_from_one_commit(model, checkpoint, tmp_path, monkeypatch):
    snapshot = shutil.copytree(checkpoint, tmp_path / ("c" * 40))
    asked = []

    def download(repo, filename, revision):
        asked.append((repo, filename, revision))
        return snapshot / filename

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert GraphTEN.from_pretrained("me/mine", revision="v1").predict(NEW) == model.predict(NEW)
    assert asked == [("me/mine", "config.json", "v1"), ("me/mine", "model.safetensors", "c" * 40)]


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


def test_class_names_stay_text_in_the_card(model, tmp_path):
    named = copy.deepcopy(model)
    named.reset_classifier(["<img src=x>", "a`` [b](c)\n# d"])
    named.save_pretrained(tmp_path)
    card = (tmp_path / "README.md").read_text()
    assert card.endswith("- ` <img src=x> `\n- ``` a`` [b](c)\\n# d ```\n")
