import json

import pytest
import torch
from sklearn.metrics import confusion_matrix

import texton
from graphten import InputError, evaluate, fit
from tests.browser import DRIVER, chromium, show
from tests.helpers import MATERIALS, SMALL, tile, write_photos
from texcore.data import Dataset, Sample
from texcore.data.copies import Copies
from texcore.reports import Answers, write_report
from texcore.scores import score_probabilities

HOSTILE = "\"'><img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not DRIVER:
        pytest.skip("needs chromedriver on the PATH")
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Of photos with a hostile class, a wrong label, a copy and a broken file."""
    root = tmp_path_factory.mktemp("report")
    photos = write_photos(root / "photos", range(12))
    tile("brick", 20).save(photos / "gravel" / f"{HOSTILE}.png")
    tile("grass", 0).save(photos / "grass" / "copy.jpg")
    (photos / "grass" / "<b>.png").touch()
    (photos / "brick").rename(photos / HOSTILE)
    model = fit(photos, report=root / "report.html", **SMALL)
    return root / "report.html", model


def texts(browser, selector):
    query = f"document.querySelectorAll({json.dumps(selector)})"
    return browser.execute_script(f"return [...{query}].map(e => e.textContent.trim())")


def test_the_page_shows_what_was_planted(browser, page):
    path, model = page
    show(browser, path, 1280)
    scores = model.estimate, model.config.probe
    assert texts(browser, "#scores strong") == [f"{s.balanced_accuracy:.1%}" for s in scores]
    assert texts(browser, ".matrix tbody th") == [HOSTILE, "grass", "gravel"]
    assert texts(browser, "#doubts small") == [f"gravel/{HOSTILE}.png"]
    assert texts(browser, "#mistakes .card:first-child figcaption b") == ["gravel", HOSTILE]
    assert texts(browser, "#copies small") == ["grass/00.png", "grass/copy.jpg"]
    assert texts(browser, "li") == ["grass/<b>.png: is empty"]
    assert str(path.parent) not in path.read_text()


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_is_self_contained_and_fits_the_screen(browser, page, width):
    show(browser, page[0], width)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    images = "return [...document.images].map(i => i.naturalWidth > 0 && i.src.slice(0, 5))"
    assert set(browser.execute_script(images)) == {"data:"}
    assert texts(browser, "script, [onerror]") == []


@pytest.mark.parametrize("count", [47, 500])
def test_many_classes(browser, photos, tmp_path, count):
    classes, paths = [f"class {n}" for n in range(count)], sorted(photos.glob("*/*"))
    model = texton.TextonClassifier(classes, "tcm")
    dataset = Dataset(Sample(paths[n % 24], classes[n % count]) for n in range(3000))
    generator = torch.Generator().manual_seed(0)
    probabilities = torch.randn(3000, count, generator=generator).mul(9).softmax(1)
    targets, x = dataset.targets(classes), torch.randn(3000, 16, generator=generator)
    scores = score_probabilities(probabilities, targets, dataset.groups(), classes)
    answers = Answers("Test", scores, dataset, x, torch.ones(3000).bool(), probabilities)
    write_report(tmp_path / "r.html", False, model, answers, Copies(), [])
    assert (tmp_path / "r.html").stat().st_size < 10e6
    show(browser, tmp_path / "r.html", 1280)
    shown = [classes.index(name) for name in texts(browser, ".matrix tbody th")]
    expected = confusion_matrix(targets, probabilities.argmax(1), labels=shown)
    assert len(shown) == min(count, 50)
    assert [int(text or 0) for text in texts(browser, ".matrix td")] == expected.flatten().tolist()
    assert browser.execute_script("return document.querySelector('.matrix').offsetWidth") <= 1120


def test_evaluate_writes_one_too_but_not_over_another(model, tmp_path):
    new, report = write_photos(tmp_path / "new", range(20, 23)), tmp_path / "r.html"
    evaluate(model, new, report=report)
    assert all(text in report.read_text() for text in ("Linear probe", "9 photos", *MATERIALS))
    with pytest.raises(InputError, match="already exists"):
        evaluate(model, new, report=report)
