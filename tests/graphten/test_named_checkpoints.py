import json
import re

import pytest
import torch
from huggingface_hub import ModelCard
from PIL import Image
from skimage import data

from graphten.catalogue import bundled, config_of
from tests.helpers import ROOT
from texcore.checkpoints.cards import model_card

NAMES = ["convnext_tiny.fmd", "dinov2_base.fmd", "resnet50.fmd", "texton.outex"]


def test_the_catalogue_and_its_size():
    assert list(bundled()) == NAMES
    assert sorted(path.stem for path in (ROOT / "model_cards").iterdir()) == NAMES
    sizes = [sum(file.stat().st_size for file in folder.iterdir()) for folder in bundled().values()]
    assert max(sizes) <= 4 * 2**20


@pytest.mark.parametrize("name", NAMES)
def test_the_card_is_current_and_valid(name):
    folder, path = bundled()[name], ROOT / "model_cards" / f"{name}.md"
    expected = model_card(config_of(folder), name).text()
    assert path.read_text() == (folder / "README.md").read_text() == expected
    metadata = ModelCard.load(path).data
    assert (metadata.license, metadata.license_name) == ("other", "research-only")
    assert metadata.eval_results[0].metric_value > 0.85


@pytest.mark.parametrize("name", NAMES)
def test_the_cards_snippet_runs_and_the_outputs_have_not_drifted(
    name, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(data.gravel()).save("photo.jpg")
    card, scope = (ROOT / "model_cards" / f"{name}.md").read_text(), {}
    exec(re.search("```python\n(.*?)```", card, re.DOTALL)[1], scope)
    model = scope["model"]
    assert capsys.readouterr().out.strip() in (["stone"] if "fmd" in name else model.classes)
    reference = json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())
    with torch.no_grad():
        logits = model(torch.stack([model.transform(getattr(data, n)()) for n in reference]))
    torch.testing.assert_close(logits, torch.tensor([*reference.values()]), atol=0.03, rtol=0)
