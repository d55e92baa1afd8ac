import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import estimator_checks

import texton
from graphten import GraphTEN, InputError, evaluate, names
from graphten.benchmark.outex import read_outex_list
from tests.helpers import MATERIALS, tile
from tests.texton.reference import literal_ctm
from texcore.data import Dataset
from texton import TextonClassifier
from texton.descriptors import DESCRIPTORS
from texton.sklearn import TextonFeatures

NEW = [tile(material, 20) for material in MATERIALS]
CHANGES = {
    "turned": lambda image: image.rotate(37, Image.Resampling.BICUBIC).crop((156, 156, 356, 356)),
    "dim": lambda image: image.point(lambda v: v * 0.5 + 9),
    "larger": lambda image: image.resize((640, 640), Image.Resampling.BICUBIC),
}


@pytest.fixture(scope="module")
def fitted(photos):
    return texton.fit(photos)


@pytest.mark.parametrize("change", CHANGES)
def test_the_default_withstands(fitted, change):
    photos = [CHANGES[change](Image.fromarray(getattr(data, m)())) for m in MATERIALS]
    assert tuple(answer.label for answer in fitted.predict(photos)) == MATERIALS


def test_robust_ctm_ignores_quarter_turns_gain_and_what_is_masked():
    image = data.grass()[:200, :200] // 2
    expected = texton.robust_ctm(image)
    same = texton.robust_ctm(np.stack([np.rot90(image), image.T, 2 * image + 1]))
    assert (same - expected).abs().max() < 2e-3
    assert (texton.robust_ctm(data.brick()[:200, :200]) - expected).abs().max() > 0.05
    beside = np.hstack([image, data.brick()[:200, :200]])
    mask = np.arange(400) < np.full((200, 1), 184)
    assert (texton.robust_ctm(beside, mask) - expected).abs().max() < 0.02


@pytest.mark.parametrize("method", names.TEXTON_METHODS)
def test_every_method_fits_saves_and_loads(photos, tmp_path, method):
    assert tuple(DESCRIPTORS) == names.TEXTON_METHODS
    model = texton.fit(photos, method=method)
    assert model.estimate.accuracy > 0.6
    model.save_pretrained(tmp_path)
    loaded = TextonClassifier.from_pretrained(tmp_path)
    assert loaded.predict(NEW) == model.predict([photo.convert("RGB") for photo in NEW])
    assert model(torch.stack([model.transform(photo) for photo in NEW])).shape == (3, 3)
    odd = [Image.new("L", (1, 1)), Image.new("RGB", (3000, 2), "red"), data.coffee()]
    assert model.embed(odd).isfinite().all()


def test_the_wrong_family_is_named(fitted, checkpoint, tmp_path):
    fitted.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="'texton' model"):
        GraphTEN.from_pretrained(tmp_path)
    with pytest.raises(InputError, match="'graphten' model"):
        TextonClassifier.from_pretrained(checkpoint)


def test_the_bundled_model_loads():
    model = TextonClassifier.from_pretrained()
    assert (len(model.classes), model.classes[0]) == (24, "canvas001")


def test_the_bundled_model_on_rotated_outex(shared):
    test = read_outex_list(shared / "outex_tc10", "000", "test")[::17]
    assert evaluate(TextonClassifier.from_pretrained(), Dataset(test)).scores.accuracy > 0.98


@pytest.mark.parametrize("classifier", [LinearSVC(), SVC(), GaussianNB()])
def test_the_papers_classifiers_are_one_pipeline_away(classifier):
    x = np.stack([tile(material, n) for material in MATERIALS for n in range(6)])
    grid = {"textonfeatures__method": ["cctm8", "texton"]}
    search = GridSearchCV(make_pipeline(TextonFeatures(), classifier), grid, cv=2)
    assert tuple(search.fit(x, np.repeat(MATERIALS, 6)).predict(NEW)) == MATERIALS


def test_the_transformers_features():
    image = np.array(NEW[0])
    counts = literal_ctm(image).ravel()
    np.testing.assert_array_equal(TextonFeatures(scaling="count").transform([image]), [counts])
    roots = TextonFeatures(value_range=(0, 1)).transform(image[None] / 255)
    np.testing.assert_allclose(roots[0], np.sqrt(counts / counts.sum()), atol=1e-6)
    robust = TextonFeatures("texton", "frequency")
    np.testing.assert_allclose(
        robust.transform([image])[0], texton.robust_ctm(image).ravel(), atol=1e-6
    )
    assert len(robust.get_feature_names_out()) == 216
    with pytest.raises(InputError, match="value_range"):
        TextonFeatures().transform(image[None] / 255)


class OnRows(TextonFeatures):
    """scikit-learn's checks make tables, not images: turn each row into one."""

    def transform(self, X):
        rows = (np.abs(np.asarray(X, float)) * 40 % 256).astype(np.uint8)
        return super().transform(rows.repeat(3, 1)[:, None].repeat(6, 1))


@pytest.mark.parametrize(
    "check",
    [
        "check_dict_unchanged",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_dont_overwrite_parameters",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_fit_idempotent",
        "check_fit_score_takes_y",
        "check_get_params_invariance",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_pipeline_consistency",
        "check_readonly_memmap_input",
        "check_set_params",
        "check_transformers_unfitted_stateless",
        "check_valid_tag_types",
    ],
)
def test_estimator_checks(check):
    getattr(estimator_checks, check)("TextonFeatures", OnRows("cctm16"))
