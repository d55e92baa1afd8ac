import copy

import numpy as np
import pytest
import torch
from skimage import data

from graphten import InputError, fit
from tests.helpers import SMALL, tile


@pytest.fixture(scope="module")
def sharp(photos):
    return fit(photos, **SMALL | {"image_size": 160})


@pytest.fixture(scope="module")
def halves():
    return np.hstack([data.brick()[300:396, :48], data.gravel()[300:396, :48]])


def test_the_evidence_lies_on_its_material(sharp, halves):
    brick, gravel = (sharp.explain(halves, label=name).evidence for name in ("brick", "gravel"))
    assert brick[:, :5].sum() > 0 > brick[:, 5:].sum()
    assert gravel[:, :5].sum() < 0 < gravel[:, 5:].sum()


def test_edges_and_codewords_equal_a_plain_search(sharp, halves):
    found = sharp.explain(halves, point=(15, 70), precision="fp32")
    assert found.label == sharp.predict(halves)[0].label
    with torch.no_grad():
        maps = sharp.forward_features(sharp.transform(halves)[None])
        nodes = sharp.head.correlation.project_fine(maps[-2])[0].flatten(1).T
        fused = sharp.head.nodes(maps)[0].flatten(1).T
        codewords = torch.cdist(fused, sharp.head.encoding.codebook).argmin(1)
    nearest = (nodes - nodes[71]).norm(dim=1).argsort()[1:9]
    assert {int(y / 9.6) * 10 + int(x / 9.6) for x, y in found.within} == set(nearest.tolist())
    assert found.across.shape == (4, 2)
    assert found.codewords.flatten().tolist() == codewords.tolist()


def test_a_model_without_graphs_still_has_evidence(photos, tmp_path):
    found = fit(photos, method="linear", **SMALL).explain(tile("brick", 20))
    found.save(tmp_path / "a.png")
    assert (found.label, found.codewords, found.within) == ("brick", None, None)


def test_names_are_not_read_as_formulas(model, tmp_path):
    named = copy.deepcopy(model)
    named.reset_classifier([r"$\nonsense{$"])
    named.explain(tile("brick", 20)).save(tmp_path / "a.svg")
    assert r"$\nonsense{$" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("given", "cause"), [({"point": (96, 0)}, "outside"), ({"label": "x"}, "no class")]
)
def test_bad_arguments(model, given, cause):
    with pytest.raises(InputError, match=cause):
        model.explain(tile("brick", 20), **given)


def test_the_command(cli, checkpoint, photos, tmp_path):
    command = "explain", photos / "brick" / "00.png", "--out", tmp_path / "a.png"
    assert "use graphten map" in cli(*command, "--model", "texton.outex").err
    result = cli(*command, "--model", checkpoint, "--arrays", tmp_path / "a.npz")
    assert (result.status, result.out.split()[0]) == (0, "brick")
    assert np.load(tmp_path / "a.npz")["evidence"].shape == (4, 4)
