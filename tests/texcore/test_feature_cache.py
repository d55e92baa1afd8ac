import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from graphten import InputError, fit
from tests.helpers import SMALL, tile
from texcore.feature_cache import FeatureCache
from texcore.inference import Runner


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHTEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GRAPHTEN_CACHE_GB")
    return tmp_path / "cache" / "features"


@pytest.fixture
def computed(monkeypatch):
    """The size of each batch that went through a backbone."""
    sizes, stages = [], Runner.stages
    monkeypatch.setattr(Runner, "stages", lambda r, x: sizes.append(len(x)) or stages(r, x))
    return sizes


def assert_same(ours, theirs, photos):
    batch = torch.stack([ours.transform(path) for path in sorted(photos.glob("*/*"))])
    assert_close(ours(batch), theirs(batch), atol=0.01, rtol=0)


def test_only_new_changed_or_damaged_entries_are_computed(model, photos, cache, computed, tmp_path):
    fit(photos, **SMALL)
    assert (sum(computed), stat.S_IMODE(cache.stat().st_mode)) == (24, 0o700)
    moved = shutil.copytree(photos, tmp_path / "moved")
    assert_same(fit(moved, **SMALL), model, photos)
    assert sum(computed) == 24

    cut, flipped = sorted(cache.iterdir())[:2]
    cut.write_bytes(b"")
    flipped.write_bytes(flipped.read_bytes()[:-8] + b"damaged!")
    assert_same(fit(moved, **SMALL), model, photos)
    assert sum(computed) == 26

    tile("brick", 20).save(moved / "brick" / "00.png")
    tile("brick", 21).save(moved / "brick" / "new.png")
    fit(moved, **SMALL)
    assert sum(computed) == 28


@pytest.mark.parametrize(
    "change", [{"image_size": 96}, {"pretrained": False}, {"value_range": (0, 99)}]
)
def test_other_settings_share_no_entry(photos, cache, computed, change):
    fit(photos, **SMALL)
    fit(photos, **SMALL | change)
    assert sum(computed) == 48


def test_the_limit_holds_and_spares_other_files(photos, cache, monkeypatch):
    monkeypatch.setenv("GRAPHTEN_CACHE_GB", "0.0002")
    cache.mkdir(parents=True)
    (cache / "mine.txt").write_bytes(bytes(300_000))
    fit(photos, **SMALL)
    fit(photos, **SMALL | {"image_size": 96})
    assert 100_000 < sum(file.stat().st_size for file in cache.glob("*.stages")) <= 200_000
    assert (cache / "mine.txt").exists()
    monkeypatch.setenv("GRAPHTEN_CACHE_GB", "lots")
    with pytest.raises(InputError, match="set a number"):
        fit(photos, **SMALL)


def test_a_cache_that_cannot_be_written_is_done_without(model, photos, cache):
    cache.parent.write_text("a file in the way")
    assert_same(fit(photos, **SMALL), model, photos)


def test_runs_can_share_a_cache_while_they_trim_it(model, photos, cache, monkeypatch):
    paths = sorted(photos.glob("*/*"))

    def stages(_):
        return torch.stack([row.values[-1] for row in FeatureCache(Runner(model)).run(paths)])

    monkeypatch.setenv("GRAPHTEN_CACHE_GB", "0")
    expected = stages(None)
    monkeypatch.setenv("GRAPHTEN_CACHE_GB", "0.0002")
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(stages, range(6)):
            assert_close(found, expected, atol=1e-3, rtol=0.02)
    assert any(cache.iterdir())
