import copy
import shutil

import numpy as np
import pytest
import tifffile
import torch
from torch.testing import assert_close

from graphten import GraphTEN, InputError, evaluate, fit
from tests.helpers import DEVICES, MATERIALS, SMALL, tile, write_photos
from texcore import describing, fitting
from texcore.model import Head

NEW = [tile(material, 20) for material in MATERIALS]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", ["graphten", "linear"])
def test_a_fitted_model_recognises_new_photos(photos, tmp_path, monkeypatch, method, device):
    monkeypatch.setattr(Head, "adapt_photos", 10)
    model = fit(photos, method=method, device=device, **SMALL)
    result = evaluate(model, write_photos(tmp_path, range(10, 25)))
    assert (result.split, result.scores.photos) == ("all", 45)
    assert result.scores.accuracy > 0.85
    assert model.estimate.photos == 24
    assert model.estimate.accuracy > 0.8


def test_the_yardstick_is_average_pooling_alone(photos):
    model = fit(photos, method="linear", **SMALL)
    assert model.embed(NEW).shape == (3, 512)
    assert list(model.head.parameters()) == []


@pytest.mark.parametrize("graph", ["context", "multi_stage"])
def test_both_graphs_affect_a_fitted_model(model, graph):
    silenced = copy.deepcopy(model)
    getattr(silenced.head.correlation, graph).linear.weight.data.zero_()
    assert (silenced.embed(NEW) - model.embed(NEW)).norm(dim=1).min() > 0.01


def test_the_seed_alone_decides_the_model(model, photos):
    state = torch.manual_seed(123).get_state()
    assert_close(fit(photos, **SMALL).state_dict(), model.state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert not torch.equal(fit(photos, seed=1, **SMALL).classifier.weight, model.classifier.weight)


def test_two_photos_for_each_class(tmp_path):
    model = fit(write_photos(tmp_path, range(2), ["brick", "gravel"]), **SMALL)
    answers = model.predict([NEW[0], NEW[2]])
    assert [answer.label for answer in answers] == ["brick", "gravel"]
    assert all(0.5 < answer.probability < 0.98 for answer in answers)
    assert model.estimate.interval[0] < 0.6


def test_identical_photos_give_even_odds(tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        NEW[0].point(lambda _: 0).save(tmp_path / f"{name}.png")
    model = fit(tmp_path, **SMALL)
    assert model.predict(tmp_path / "a")[0].probability == pytest.approx(0.5, abs=0.05)


def test_groups_keep_copies_out_of_the_estimate(tmp_path):
    """The labels say nothing about the photos, so only a leak can beat chance."""
    rows = ["path,label,group"]
    for number in range(24):
        for exposure in range(3):
            name = f"{number}-{exposure}.png"
            tile("gravel", number).point(lambda v, e=exposure: v + 4 * e).save(tmp_path / name)
            rows.append(f"{name},{number % 3},{number}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    assert fit(tmp_path / "labels.csv", **SMALL).estimate.accuracy < 0.6


def test_the_test_split_does_not_shape_the_model(model, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "train")
    (tmp_path / "test" / "brick").mkdir(parents=True)
    (tmp_path / "test" / "brick" / "broken.png").touch()
    fitted = fit(tmp_path, **SMALL)
    assert fitted.unreadable == []
    assert torch.equal(fitted.classifier.weight, model.classifier.weight)


def test_the_range_of_deep_photos_is_stored(model, photos, tmp_path):
    def deep(image):
        return (np.asarray(image) / 255 * 4095).round().astype(np.uint16)

    for material in MATERIALS:
        (tmp_path / "deep" / material).mkdir(parents=True)
        for n in range(8):
            tifffile.imwrite(tmp_path / "deep" / material / f"{n:02}.tif", deep(tile(material, n)))
    fit(tmp_path / "deep", **SMALL).save_pretrained(tmp_path / "m")
    loaded = GraphTEN.from_pretrained(tmp_path / "m")
    dark = NEW[0].point(lambda v: v // 5)
    assert loaded.predict(deep(dark)) == model.predict(dark)
    assert loaded.predict(deep(dark) * 16, value_range=(0, 4095 * 16)) == model.predict(dark)


def test_a_class_with_one_photo_is_learnt_but_not_scored(photos, tmp_path, caplog):
    write_photos(tmp_path, range(4), MATERIALS[1:])
    model = fit(write_photos(tmp_path, range(1), ["brick"]), **SMALL)
    assert (model.classes, list(model.estimate.per_class)) == ([*MATERIALS], [*MATERIALS[1:]])
    assert "leaves out 'brick'" in caplog.text


@pytest.mark.parametrize("name", ["a\0.png", "x" * 5000], ids=["nul", "long"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_an_impossible_path_is_one_more_unreadable_photo(photos, tmp_path, name, split):
    rows = [
        f"{p},{p.parent.name},{'test' if p.stem > '05' else 'train'}" for p in photos.glob("*/*")
    ]
    (tmp_path / "a.csv").write_text("\n".join(["path,label,split", *rows, f"{name},brick,{split}"]))
    model = fit(tmp_path / "a.csv", **SMALL)
    assert len(model.unreadable + evaluate(model, tmp_path / "a.csv").unreadable) == 1


def test_half_precision_descriptors_give_the_same_model(model, photos, monkeypatch):
    monkeypatch.setattr(describing, "FULL_PRECISION_UP_TO", 10)
    for ours, theirs in zip(fit(photos, **SMALL).predict(NEW), model.predict(NEW), strict=True):
        assert dict(ours.top) == pytest.approx(dict(theirs.top), abs=0.01)


def test_past_the_size_limit(photos, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_PHOTOS", 20)
    with pytest.raises(InputError, match="over the limit"):
        fit(photos, **SMALL)


def test_evaluate_refuses_classes_that_the_model_lacks(model, tmp_path):
    write_photos(tmp_path, range(1))
    (tmp_path / "brick").rename(tmp_path / "Brick")
    with pytest.raises(InputError, match="no class 'Brick'"):
        evaluate(model, tmp_path)


def test_real_materials(shared, tmp_path):
    rows = [
        f"{path},{path.parent.name},{'train' if n < 10 else 'test'}"
        for folder in sorted((shared / "fmd" / "image").iterdir())
        for n, path in enumerate(sorted(folder.iterdir())[::7])
    ]
    (tmp_path / "fmd.csv").write_text("\n".join(["path,label,split", *rows]))
    assert evaluate(fit(tmp_path / "fmd.csv"), tmp_path / "fmd.csv").scores.accuracy > 0.7


def test_a_quality_is_saved_with_the_model(tmp_path):
    photos = write_photos(tmp_path / "photos", range(2))
    model = fit(photos, backbone=SMALL["backbone"], quality="best")
    model.save_pretrained(tmp_path / "m")
    answers = GraphTEN.from_pretrained(tmp_path / "m").predict(NEW)
    assert answers == model.predict(NEW)
    assert tuple(answer.label for answer in answers) == MATERIALS
