import pytest
import torch
from PIL import Image
from skimage import data

import texton
from graphten import GraphTEN, fit
from tests.helpers import MATERIALS, SMALL, tile, write_photos
from texcore.familiarity import Familiarity


def test_about_one_new_photo_in_twenty_is_flagged_and_every_odd_looking_one():
    generator = torch.Generator().manual_seed(0)
    centres, y = torch.randn(4, 30, generator=generator), torch.arange(4000) % 4
    x, new = centres[y] + torch.randn(2, 4000, 30, generator=generator)
    mixing = torch.randn(5, 80, generator=generator)
    looks, new_looks = torch.randn(2, 4000, 5, generator=generator) @ mixing
    judge, folds = (
        Familiarity(slice(0, 30), 80, 4),
        [torch.arange(4000) % 5 == fold for fold in range(5)],
    )
    judge.learn(x, looks, y, folds, x @ centres.T)
    flagged = judge(new, new_looks, new @ centres.T) > 0
    assert float(flagged.float().mean()) == pytest.approx(0.05, abs=0.015)
    odd = new_looks + torch.randn(4000, 80, generator=generator)
    assert (judge(new, odd, new @ centres.T) > 0).all()


@pytest.mark.parametrize("family", ["graphten", "texton"])
def test_other_things_are_flagged_and_new_samples_are_not(tmp_path, family):
    photos = write_photos(tmp_path / "photos", range(16))
    model = fit(photos, **SMALL) if family == "graphten" else texton.fit(photos)
    model.save_pretrained(tmp_path / "m")
    model = type(model).from_pretrained(tmp_path / "m")
    ordinary = model.predict(tile(m, n) for m in MATERIALS for n in range(16, 25))
    others = [getattr(data, name)() for name in ("astronaut", "coffee", "page", "checkerboard")]
    strange = model.predict([*others, Image.new("L", (96, 96), 128)])
    assert sum(answer.unfamiliar for answer in ordinary) <= 3
    assert sum(answer.unfamiliar for answer in strange) >= 4


def test_an_untrained_model_does_not_say():
    model = GraphTEN("resnet18", 2, pretrained=False, image_size=64)
    assert model.predict(tile("brick", 0))[0].unfamiliar is None
