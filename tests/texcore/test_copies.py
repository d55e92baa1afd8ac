import io
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from skimage import data

from graphten import MaterialDataModule, evaluate, fit
from tests.helpers import MATERIALS, SMALL, tile, write_photos
from texcore.photos.matching import match
from texcore.photos.thumbnails import thumbnail


def numbers(images):
    return match(torch.stack([thumbnail(image) for image in images])).tolist()


def jpeg(image, quality):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def exposures(root):
    """Three of each tile. The labels say nothing of the photos, so only a leak beats chance."""
    for number in range(24):
        place = root / str(number % 3)
        place.mkdir(parents=True, exist_ok=True)
        for step in range(3):
            image = ImageEnhance.Brightness(tile("gravel", number)).enhance(1 - step / 20)
            image.save(place / f"{number}-{step}.jpg", quality=90)
    return root


@given(
    st.sampled_from(["astronaut", "coffee", "grass", "gravel"]),
    st.floats(0.4, 1.5),
    st.floats(0.5, 1.2),
    st.tuples(st.integers(0, 12), st.integers(0, 12)),
    st.integers(40, 95),
)
def test_an_altered_copy_is_found(name, scale, exposure, shift, quality):
    photo, (x, y) = Image.fromarray(getattr(data, name)()), shift
    copy = photo.crop((x, y, x + 380, y + 380)).resize((round(380 * scale),) * 2)
    copy = jpeg(ImageEnhance.Brightness(copy).enhance(exposure), quality)
    first, other, second = numbers([photo.crop((0, 0, 380, 380)), tile("brick", 0), copy])
    assert first == second != other


def test_distinct_photos_of_one_texture_stay_apart():
    assert len(set(numbers(tile(m, n) for m in MATERIALS for n in range(25)))) == 75


def test_distinct_objects_before_one_background_stay_apart():
    scenes = [Image.fromarray(data.camera()).resize((256, 256)) for _ in range(10)]
    for number, scene in enumerate(scenes):
        scene.paste(tile("gravel", number), (80, 80))
    assert len(set(numbers(scenes))) == 10


def test_blank_photos_and_a_long_burst():
    rng = np.random.default_rng(0)
    burst = [np.asarray(tile("grass", 0)) * 0.9 + rng.uniform(0, 20, (96, 96)) for _ in range(60)]
    assert len(set(numbers(Image.fromarray(frame.astype(np.uint8)) for frame in burst))) == 1
    assert len(set(numbers(Image.new("L", (64, 64), level) for level in (0, 99, 255)))) == 3


def test_copies_do_not_leak_unless_the_search_is_off(tmp_path):
    model = fit(exposures(tmp_path), **SMALL)
    assert [len(photos) for photos in model.copies.sets] == [3] * 24
    assert (
        model.estimate.accuracy
        < 0.6
        < 0.9
        < fit(tmp_path, groups="given", **SMALL).estimate.accuracy
    )


def test_subfolders_are_groups_when_asked(tmp_path):
    for material in MATERIALS:
        for number in range(8):
            (tmp_path / material / f"day {number % 2}").mkdir(parents=True, exist_ok=True)
            tile(material, number).save(tmp_path / material / f"day {number % 2}" / f"{number}.png")
    assert fit(tmp_path, groups="subfolders", **SMALL).config.fit.folds == 2
    assert fit(tmp_path, **SMALL).config.fit.folds == 8


def test_the_datamodule_keeps_copies_on_one_side(tmp_path):
    module = MaterialDataModule(exposures(tmp_path))
    train, val = (
        {path.stem.split("-")[0] for path in part.paths}
        for part in (module.train_set, module.val_set)
    )
    assert (len(train | val), train & val, bool(val)) == (24, set(), True)


def test_conflicts_and_copies_across_splits_are_listed(photos, tmp_path, caplog):
    shutil.copytree(photos, tmp_path / "train")
    write_photos(tmp_path / "test", range(20, 22))
    tile("grass", 1).resize((150, 150)).save(tmp_path / "test" / "grass" / "again.jpg")
    tile("gravel", 2).save(tmp_path / "train" / "brick" / "stray.jpg")
    model = fit(tmp_path, **SMALL)
    result = evaluate(model, tmp_path)
    for copies in (model.copies, result.copies):
        conflicting, across = (
            [{sample.path.name for sample in photos} for photos in sets]
            for sets in (copies.conflicting, copies.across_splits)
        )
        assert (conflicting, across) == ([{"stray.jpg", "02.png"}], [{"again.jpg", "01.png"}])
    assert (result.seen, result.scores.photos) == (1, 6)
    assert all(text in caplog.text for text in ("different labels", "different splits"))


def test_scoring_the_training_photos_is_called_out(model, photos):
    assert "too high" in evaluate(model, photos).title


@pytest.mark.parametrize("name", ["fmd/image/fabric", "magnetic_tile/image/crack"])
def test_real_folders(shared, name):
    paths = sorted((shared / name).iterdir())
    found = len(set(numbers(Image.open(path) for path in paths)))
    assert found == len(paths) if name.startswith("fmd") else found < len(paths) / 3
