import copy

import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st

from texcore.checkpoints.cards import model_card


def rescored(model):
    """Another config, whose card differs in the score."""
    estimate = model.estimate.model_copy(update={"balanced_accuracy": 0.123})
    fit = model.config.fit.model_copy(update={"estimate": estimate})
    return model.config.model_copy(update={"fit": fit})


def test_the_hubs_parser_reads_the_metadata(model, checkpoint):
    data = ModelCard.load(checkpoint / "README.md").data
    assert (data.library_name, data.pipeline_tag) == ("graphten", "image-classification")
    assert (data.base_model, data.license) == ("timm/resnet18.a1_in1k", "unknown")
    assert data.eval_results[0].metric_value == round(model.estimate.balanced_accuracy, 4)


def test_edits_stay_while_the_score_is_renewed(model, tmp_path):
    mine = copy.deepcopy(model)
    mine.save_pretrained(tmp_path / "a")
    card = ModelCard.load(tmp_path / "a" / "README.md")
    card.data.license, card.data.language = "mit", "de"
    card.text = card.text.replace("## Data", "Grüße.\n\n## Data").replace("author's own", "mill's")
    card.save(tmp_path / "a" / "README.md")
    mine.config = rescored(model)
    for name in "ab":
        mine.save_pretrained(tmp_path / name, overwrite=True)
        card = ModelCard.load(tmp_path / name / "README.md")
        assert (card.data.license, card.data.language) == ("mit", "de")
        assert card.data.eval_results[0].metric_value == 0.123
        assert all(text in card.text for text in ("Grüße.", "The mill's photos", "accuracy 12.3%"))


def test_an_edited_score_that_is_out_of_date_is_pointed_out(model, caplog):
    edited = model_card(model.config).text().replace("by group: balanced", "by roll: balanced")
    assert (model_card(model.config).text(edited), caplog.text) == (edited, "")
    assert "by roll" in model_card(rescored(model)).text(edited)
    assert "edits to 'score'" in caplog.text


@pytest.mark.parametrize("text", ["# Mine\n", "---\n: [\n---\nBroken\n", "---\n- 1\n---\nList\n"])
def test_a_card_of_the_users_own_is_left_alone(model, text):
    assert model_card(model.config).text(text) == text


@given(st.text(min_size=1).map(str.strip), st.integers(0, 3000))
def test_no_insertion_is_lost(model, note, place):
    old = model_card(model.config).text()
    start, end = old.index("# GraphTEN"), old.index("<!--")
    place = start + place % (end - start)
    card = model_card(rescored(model))
    new = card.text(old[:place] + note + old[place:])
    assert (note in new, card.text(new)) == (True, new)


def test_class_names_stay_text(model):
    config = model.config.model_copy(update={"classes": ("<img src=x>", "a`` [b](c)\n# d")})
    assert "- `<img src=x>`\n- ``` a`` [b](c)\\n# d ```\n" in model_card(config).text()
