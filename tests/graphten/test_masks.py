import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

import texton
from graphten import InputError, PhotoError, evaluate, fit, train
from graphten.nn import PatchEncoding, knn_edges
from tests.helpers import MATERIALS, SMALL, tile
from texcore.photos import Depth, Masked, read_masked

LEFT = np.arange(192) < np.full((96, 1), 96)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Each photo shows two materials, so only its mask says which one is meant."""
    root = tmp_path_factory.mktemp("pairs")
    rows = ["path,label,mask,split"]
    for n in range(16):
        halves = [tile("brick", n), tile("gravel", n)][:: (-1) ** n]
        for label, mask in zip(("brick", "gravel")[:: (-1) ** n], (LEFT, ~LEFT), strict=True):
            for kind, pixels in (("image", np.hstack(halves)), ("mask", mask)):
                (root / kind / label).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(root / kind / label / f"{n}.png")
            split = "train" if n < 12 else "test"
            rows.append(f"image/{label}/{n}.png,{label},mask/{label}/{n}.png,{split}")
    (root / "labels.csv").write_text("\n".join(rows))
    return root


def test_nodes_outside_the_mask_change_nothing(model):
    torch.manual_seed(0)
    stages = [torch.randn(2, c, side, side) for c, side in ((64, 4), (128, 4), (256, 8), (512, 4))]
    mask = torch.zeros(2, 1, 8, 8)
    mask[0, :, :, :4] = mask[1, :, :1, :2] = 1  # the second has fewer nodes than k
    changed = [stage.clone() for stage in stages]
    for stage in changed:
        stage[..., stage.shape[-1] // 2 :] += 5
    assert_close(model.head([*changed, mask]), model.head([*stages, mask]), atol=2e-3, rtol=0)
    assert (model.head(changed) - model.head(stages)).abs().max() > 0.02
    assert_close(model.head([*stages, torch.ones_like(mask)]), model.head(stages))


def test_masked_layers_equal_the_layers_on_the_crop():
    x = torch.randn(1, 4, 6, 6, generator=torch.Generator().manual_seed(0))
    mask = (torch.arange(36) < 12).view(1, 1, 6, 6)
    encoding = PatchEncoding(4, 3, (1,), (1.0,))
    assert_close(encoding(x, mask), encoding(x[:, :, :2]))
    nodes = x.flatten(2).mT
    masked = knn_edges(nodes, 20, source_mask=mask.flatten(1))
    assert torch.equal(masked, knn_edges(nodes, 20, nodes[:, :12]))


@pytest.mark.parametrize("fitter", [lambda data: fit(data, **SMALL), texton.fit])
def test_a_csvs_masks_are_used_in_fit_evaluate_and_predict(pairs, fitter, caplog):
    model = fitter(pairs / "labels.csv")
    assert evaluate(model, pairs / "labels.csv").scores.accuracy == 1
    photo = np.hstack([tile("brick", 20), tile("gravel", 20)])
    answers = model.predict([photo, photo], masks=np.stack([LEFT, ~LEFT]))
    assert [answer.label for answer in answers] == ["brick", "gravel"]
    logits = model(model.transform(photo, LEFT)[None])
    assert logits.softmax(1).max().item() == pytest.approx(answers[0].probability, abs=0.02)
    assert model.predict(photo, masks=[None])[0].probability < answers[0].probability
    model.predict(photo)
    assert "learnt from masked photos" in caplog.text


def test_a_folders_masks_are_used_on_request(cli, pairs, tmp_path, caplog):
    command = ("fit", pairs, "--method", "texton", "--format", "json", "--out")
    assert json.loads(cli(*command, tmp_path / "a").out)["accuracy"] < 0.6
    assert "--masks" in caplog.text
    assert json.loads(cli(*command, tmp_path / "b", "--masks").out)["accuracy"] > 0.9
    result = cli("predict", pairs / "image", "--masks", pairs / "mask", "--model", tmp_path / "b")
    assert [line.split()[0] for line in result.out.splitlines()] == ["brick"] * 16 + ["gravel"] * 16


@pytest.mark.parametrize("unfreeze", ["head", "last"])
def test_training_with_masks(pairs, tmp_path, unfreeze):
    for row in (rows := (pairs / "labels.csv").read_text().splitlines())[1:]:
        path, label, mask, split = row.split(",")
        rows[rows.index(row)] = (
            f"{pairs / path},{label},{pairs / mask},{split},{path.split('/')[2]}"
        )
    (tmp_path / "a.csv").write_text("\n".join([rows[0] + ",group", *rows[1:]]))
    network = {"backbone": "resnet18.a1_in1k", "image_size": 64}
    model = train(tmp_path / "a.csv", tmp_path / "m", network=network, unfreeze=unfreeze, epochs=2)
    assert model.config.training.kept_epoch > 0
    assert evaluate(model, pairs / "labels.csv").scores.accuracy == 1


def test_masks_that_give_the_class_away_are_refused(pairs, tmp_path):
    rows = [f"{pairs}/image/gravel/{n}.png,gravel," for n in range(3)]
    rows += [f"{pairs}/image/brick/{n}.png,brick,{pairs}/mask/brick/{n}.png" for n in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(["path,label,mask", *rows]))
    with pytest.raises(InputError, match="give the class away"):
        texton.fit(tmp_path / "a.csv")


def test_masks_as_people_save_them(tmp_path):
    photo = Image.new("L", (192, 96))
    Image.fromarray(LEFT).convert("L").save(tmp_path / "a.jpg", quality=30)
    red = np.dstack([LEFT, LEFT * 0, LEFT * 0]).astype(np.uint8) * 128
    for mask in (tmp_path / "a.jpg", LEFT.astype(np.uint8), LEFT * 1.0, red, LEFT[::2, ::2]):
        assert np.array_equal(np.array(read_masked(Masked(photo, mask), Depth())[1]) > 0, LEFT)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [(LEFT, "not the photo's shape"), (np.zeros((96, 96)), "empty"), ("x", "No such")],
)
def test_bad_masks(model, mask, cause):
    with pytest.raises(PhotoError, match=f"its mask .*{cause}"):
        model.predict(tile(MATERIALS[0], 0), masks=mask)
