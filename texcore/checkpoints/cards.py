"""The model card, written from the config."""

import re
from typing import Any

from texcore.checkpoints.card_edits import Card
from texcore.checkpoints.config import Config
from texcore.messages import printable
from texcore.scores import Scores

HERE = "path/to/this/folder"
LAYOUT = (
    "title",
    "summary",
    "usage",
    "## Score",
    "score",
    "## Data",
    "data",
    "terms",
    "## Limits",
    "limits",
    "## Classes",
    "classes",
)
LIMITS = (
    "It names one of its classes for any photo, and marks most photos unlike its training photos "
    "as `unfamiliar`. The score holds only for photos taken as those were."
)


def model_card(config: Config, source: str = HERE) -> Card:
    """``source`` is what the snippet loads."""
    (package, loader), credit = config.loader, config.credit
    base = f", on the backbone {_code(config.base_model)}" if config.base_model else ""
    method, scores = _score(config)
    score = f"{method}: {scores}." if scores else "Not measured."
    if config.probe and config.fit and config.fit.method != "linear":
        score += f" A linear probe on the same folds: {config.probe.balanced_accuracy:.1%}."
    paragraphs = {
        "title": f"# {loader}" if source == HERE else f"# {source}",
        "summary": f"A {loader} model that recognises {len(config.classes)} materials or textures "
        f"in photos{base}. It needs the graphten library.",
        "usage": f"```python\nfrom {package} import {loader}\n"
        f'model = {loader}.from_pretrained("{source}")\n'
        'print(model.predict("photo.jpg")[0].label)\n```',
        "score": score,
        "data": _plain(credit.data) if credit else "The author's own photos. None is stored here.",
        "terms": _plain(credit.terms) if credit else "No terms of use are stated.",
        "limits": f"{_plain(credit.limits)} {LIMITS}" if credit else LIMITS,
        "classes": "\n".join(f"- {_code(name)}" for name in config.classes),
    }
    return Card(_metadata(config, loader if source == HERE else source), paragraphs, LAYOUT)


def _score(config: Config) -> tuple[str, Scores | None]:
    if training := config.training:
        epochs = f"epoch {training.kept_epoch} of {training.epochs}"
        return f"On the validation photos that chose {epochs}", training.kept
    if fit := config.fit:
        return f"{fit.folds}-fold cross-validation by group", fit.estimate
    return "", None


def _metadata(config: Config, name: str) -> dict[str, Any]:
    credit, (method, scores) = config.credit, _score(config)
    metadata: dict[str, Any] = {
        "library_name": "graphten",
        "pipeline_tag": "image-classification",
        "tags": ["texture-recognition", "material-recognition"],
        "license": "other" if credit else "unknown",
        "license_name": credit and credit.license,
        "base_model": config.base_model,
    }
    if scores:
        dataset = credit.dataset if credit and not config.training else "Own photos"
        figures = {"balanced_accuracy": scores.balanced_accuracy, "accuracy": scores.accuracy}
        result = {
            "task": {"type": "image-classification"},
            "dataset": {"name": dataset, "type": re.sub(r"\W+", "-", dataset.lower())},
            "metrics": [
                {"type": kind, "name": f"{kind} ({method})", "value": round(float(value), 4)}
                for kind, value in figures.items()
            ],
        }
        metadata["model-index"] = [{"name": name, "results": [result]}]
    return {key: value for key, value in metadata.items() if value}


def _code(text: str) -> str:
    """A Markdown code span, inside which no markup or link takes effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " * (len(fence) > 1)
    return f"{fence}{space}{printable(text)}{space}{fence}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_<\[#]", r"\\\g<0>", printable(text))
