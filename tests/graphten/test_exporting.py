import json

import onnxruntime
import pytest
import torch
from torch.testing import assert_close

from graphten import GraphTEN, InputError, exporting
from graphten.training.closed_form import PARTS
from tests.helpers import MATERIALS, ROOT, python, tile

NEW = [tile(material, 20 + n) for n in range(2) for material in MATERIALS]


@pytest.fixture(scope="module")
def batch(model):
    return torch.stack([model.transform(photo) for photo in NEW])


def test_the_command_and_the_example(cli, model, checkpoint, batch, tmp_path):
    out = tmp_path / "out" / "m.onnx"
    assert cli("export", checkpoint, "--out", out).status == 0
    assert list(out.parent.iterdir()) == [out]
    assert str(ROOT).encode() not in out.read_bytes()
    session = onnxruntime.InferenceSession(out)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes
    logits = torch.from_numpy(session.run(None, {"photos": batch.numpy()})[0])
    assert_close(logits, model(batch), atol=0.01, rtol=0)

    NEW[1].save(tmp_path / "a.png")
    result = python(
        "-X", "importtime", ROOT / "examples" / "onnx_predict.py", out, tmp_path / "a.png"
    )
    (answer,) = model.predict(NEW[1], precision="fp32")
    label, probability, _ = result.stdout.split()
    assert (label, float(probability[:-1])) == (
        "grass",
        pytest.approx(100 * answer.probability, abs=0.2),
    )
    assert "torch" not in result.stderr


def test_a_file_that_differs_is_not_kept(tmp_path, monkeypatch):
    model = GraphTEN("test_resnet", 2, pretrained=False, **dict.fromkeys(PARTS, False))
    check = exporting._check
    monkeypatch.setattr(exporting, "_check", lambda path, x, y: check(path, x, y + 0.1))
    with pytest.raises(InputError, match="off PyTorch's"):
        model.export_onnx(tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == []


def test_two_sizes_export(tmp_path):
    GraphTEN(
        "test_resnet", 2, pretrained=False, quality="best", **dict.fromkeys(PARTS, False)
    ).export_onnx(tmp_path / "m.onnx")
    assert onnxruntime.InferenceSession(tmp_path / "m.onnx").get_inputs()[0].shape[2] == 448


def test_a_texton_model_is_refused(cli, tmp_path):
    assert "no ONNX form" in cli("export", "texton.outex", "--out", tmp_path / "m.onnx").err


def test_torch_export_with_a_dynamic_batch(model, batch):
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(model, (batch[:2],), dynamic_shapes=shapes)
    assert_close(program.module()(batch), model(batch), atol=0.01, rtol=0)


@torch.no_grad()
def test_torch_compile_takes_the_whole_graph(model, batch):
    """Without the code generator, which takes minutes on a small machine."""
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_close(compiled(batch), model(batch), atol=0.01, rtol=0)
