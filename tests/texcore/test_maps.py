import json

import numpy as np
import pytest
from PIL import Image
from skimage import data

import texton
from graphten import InputError, fit
from graphten.cli import main
from tests.helpers import MATERIALS, SMALL


def stripes(height):
    """Of the three materials, from rows that the training tiles do not reach."""
    columns = [np.tile(getattr(data, name)()[200:, :256], (4, 1))[:height] for name in MATERIALS]
    return np.hstack(columns), np.repeat(np.arange(3), 256)[None].repeat(height, 0)


@pytest.fixture(scope="module")
def sharp(photos):
    return fit(photos, **SMALL | {"image_size": 128})


@pytest.mark.parametrize("method", ["graphten", "texton", "ctm"])
def test_a_mosaic_of_several_tiles(sharp, photos, method):
    model = sharp if method == "graphten" else texton.fit(photos, method=method)
    photo, truth = stripes(900)
    found = model.map(photo)
    assert (found.labels == truth).mean() > (0.6 if method == "ctm" else 0.85)
    np.testing.assert_allclose(found.probabilities.sum(0), 1, atol=1e-5)
    shares = np.bincount(found.labels.ravel(), minlength=3) / truth.size
    assert found.shares == pytest.approx(dict(zip(MATERIALS, shares, strict=True)), abs=0.01)


def test_tiles_leave_no_seams(sharp):
    """The photo repeats every four cells, so only a seam makes such cells differ."""
    blend = data.grass()[300:364, :64] // 2 + data.gravel()[300:364, :64] // 2
    found = sharp.map(np.tile(blend, (4, 24)), size=256)
    logits = np.log(found.probabilities[1] / found.probabilities[2])[8, 12:-12]
    assert np.abs(logits[4:] - logits[:-4]).max() < 0.5


@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (40, 33)])
def test_tiny_and_thin_photos(model, photos, shape, tmp_path):
    for classifier in (model, texton.fit(photos)):
        found = classifier.map(data.brick()[: shape[0], : shape[1]])
        found.save(tmp_path / "map.png", overwrite=True)
        assert found.labels.shape == shape


def test_too_large_a_map_is_refused(model):
    with pytest.raises(InputError, match="too large"):
        model.map(data.brick(), size=100_000)


def test_the_command_maps_a_rotated_photo_upright(sharp, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sharp.save_pretrained("m")
    photo, truth = stripes(200)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(photo).rotate(90, expand=True).save("a.jpg", exif=exif, quality=95)
    command = "map a.jpg --model m --out a.png --arrays a.npz --format json".split()
    assert main(command) == 0
    assert set(json.loads(capsys.readouterr().out)["shares"]) == set(MATERIALS)
    assert (np.load("a.npz")["labels"] == truth).mean() > 0.8
    assert Image.open("a.png").width > 768
    assert main(command) == 2
