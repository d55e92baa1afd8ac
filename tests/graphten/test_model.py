import copy
import itertools

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from graphten import GraphTEN, InputError, PhotoError, backbones
from tests.helpers import DEVICES, MATERIALS, tile
from texcore import runtime

NEW = [tile(material, 20) for material in MATERIALS]


@pytest.fixture
def no_downloads(monkeypatch):
    monkeypatch.setattr(backbones, "download", lambda *_: pytest.fail("downloaded"))


@pytest.mark.usefixtures("no_downloads")
@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("convnext_tiny.fb_in22k", [96, 192, 384, 768]),
        ("timm/resnet50.a1_in1k", [256, 512, 1024, 2048]),
        ("vit_small_patch14_dinov2.lvd142m", [384, 384, 384]),
        ("swin_tiny_patch4_window7_224", [96, 192, 384, 768]),
        ("mobilenetv3_small_100", [16, 24, 48, 576]),
    ],
)
def test_timm_backbones(name, channels):
    model = GraphTEN(name, 5, pretrained=False)
    batch = model.transform(NEW[0])[None]
    assert [stage.shape[1] for stage in model.forward_features(batch)] == channels
    assert model(batch).shape == (1, 5)


@pytest.mark.usefixtures("no_downloads")
def test_the_papers_network_is_within_its_budget():
    model = GraphTEN.paper(num_classes=47, pretrained=False).eval()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model(torch.zeros(1, 3, 224, 224))
    assert 23.5e6 < sum(p.numel() for p in model.parameters()) <= 26.12e6
    assert 4.08e9 < counter.get_total_flops() / 2 <= 4.17e9


@pytest.mark.parametrize("switches", list(itertools.product([False, True], repeat=3)))
def test_each_part_can_be_switched_off(switches):
    parts = dict(
        zip(("context_graph", "multi_stage_graph", "patch_encoding"), switches, strict=True)
    )
    model = GraphTEN("resnet18", 3, pretrained=False, image_size=128, **parts)
    kinds = {type(module).__name__ for module in model.modules()}
    assert (
        tuple(k in kinds for k in ("ContextAwareGraph", "MultiStageGraph", "PatchEncoding"))
        == switches
    )
    model(torch.randn(2, 3, 128, 160)).square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backbone": "convnext_tyni", "num_classes": 2}, "unknown backbone.*convnext_tiny"),
        ({"backbone": "resnet18.nope", "num_classes": 2}, "unknown backbone"),
        ({"backbone": torchvision.models.resnet18(), "num_classes": 2}, "create_feature_extractor"),
        ({"num_classes": 2, "widht": 3}, "widht"),
        ({"classes": ["a", "a"]}, "twice"),
        ({"num_classes": 2, "quality": "best", "image_size": 64}, "or else an image size"),
        ({}, "from_pretrained"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        GraphTEN(**arguments, pretrained=False)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["auto", "fp32", "bf16", "fp16"])
def test_predict_agrees_with_calling_the_module(model, device, precision):
    before = copy.deepcopy(model.state_dict())
    expected = model(torch.stack([model.transform(photo) for photo in NEW])).softmax(1)
    answers = model.predict(NEW, top=9, device=device, precision=precision)
    assert tuple(answer.label for answer in answers) == MATERIALS
    for answer, row in zip(answers, expected.tolist(), strict=True):
        tolerance = 1e-3 if precision == "fp32" else 0.03
        assert dict(answer.top) == pytest.approx(
            dict(zip(model.classes, row, strict=True)), abs=tolerance
        )
        assert answer.top[0] == (answer.label, answer.probability)
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_every_kind_of_input_gives_one_descriptor(model, tmp_path):
    NEW[0].save(tmp_path / "a.png")
    array = np.array(NEW[0].convert("RGB"))
    tensor = torch.from_numpy(array).permute(2, 0, 1) / 255
    inputs = [NEW[0], tmp_path / "a.png", str(tmp_path), array, tensor, tensor[None]]
    rows = model.embed(inputs, precision="fp32")
    expected = model.forward_head(model.forward_features(model.transform(NEW[0])[None]), True)
    assert_close(rows, expected.expand(6, -1), atol=1e-3, rtol=0)
    assert model.embed([]).shape == (0, rows.shape[1])


def test_a_rotated_phone_photo_is_described_as_a_clean_one(model, tmp_path):
    photo = NEW[0].resize((1200, 1600), Image.Resampling.BICUBIC)
    exif = Image.Exif()
    exif[274] = 6
    photo.rotate(90, expand=True).save(tmp_path / "a.JPG", exif=exif, quality=95)
    assert (model.transform(tmp_path / "a.JPG") - model.transform(photo)).abs().mean() < 0.02


def test_a_model_in_training_mode_predicts_as_in_eval_mode(model):
    training = copy.deepcopy(model).train()
    assert training.predict(NEW) == model.predict(NEW)
    assert training.backbone.training


@pytest.mark.parametrize("batch_size", [1, 3, 50])
def test_an_answer_does_not_depend_on_its_batch_mates(model, photos, batch_size):
    paths = sorted(photos.glob("*/*"))
    alone = torch.cat([model.embed(path, precision="fp32") for path in paths])
    assert_close(
        model.embed(paths, precision="fp32", batch_size=batch_size), alone, atol=5e-3, rtol=0
    )


def test_results_stream_lazily_and_in_order(model, photos):
    paths = [str(photos / "brick" / "00.png"), "missing.png", str(photos / "grass" / "00.png")]
    results = list(itertools.islice(model.predict_stream(itertools.cycle(paths)), 9))
    assert [result.path for result in results] == paths * 3
    assert [getattr(result, "label", None) for result in results] == ["brick", None, "grass"] * 3
    with pytest.raises(PhotoError, match=r"missing\.png"):
        model.predict(paths)


@pytest.mark.parametrize(
    ("flags", "dtype"), [({"amx_bf16": 1}, "bfloat16"), ({"avx2": 1}, "float32")]
)
def test_bf16_only_where_the_processor_has_it(monkeypatch, flags, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert runtime.Runtime.choose("cpu").dtype == getattr(torch, dtype)


def test_close_calls_get_the_fp32_answer(model, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": 1})
    tied = copy.deepcopy(model)
    tied.classifier.bias.data = (
        -tied.classifier.weight.data @ tied.embed(NEW[0], precision="fp32")[0]
    )
    auto, fp32, bf16 = (
        tied.predict(NEW[0], device="cpu", precision=name) for name in ("auto", "fp32", "bf16")
    )
    assert auto == fp32 != bf16


@pytest.mark.parametrize("name", ["resnet18", "vit_tiny_patch16_224"])
def test_the_best_quality_averages_two_sizes(name):
    model = GraphTEN(name, 2, pretrained=False, quality="best").eval()
    stages = model.forward_features(model.transform(NEW[0], np.ones((96, 96), bool))[None])
    count = len(model.head.channels)
    large, small, (mask,) = stages[:count], stages[count : 2 * count], stages[2 * count :]
    assert [maps[-2].shape[2:] for maps in (large, small)] == [(28, 28), (14, 14)]
    apart = [model.head([*maps, *maps]) for maps in (large, small)]
    assert_close(model.head([*large, *small, mask]), sum(apart) / 2, atol=1e-4, rtol=0)
