"""Fill in the report's template. It escapes every name, and embeds every picture."""

import base64
import io
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from texcore.data import Sample
from texcore.data.copies import Copies
from texcore.errors import PhotoError
from texcore.messages import is_main_process, printable
from texcore.outputs import check_output, new_file
from texcore.photos import Depth, read_photo
from texcore.reports import findings
from texcore.scores import reliability

if TYPE_CHECKING:
    from texcore.model import PhotoClassifier

Report: TypeAlias = str | os.PathLike[str] | None

# These bound the page: about 300 pictures of at most 25 KB.
PICTURE_SIDE = 200
LIMITS = {"mistakes": 24, "doubts": 36, "sets": 16, "in_set": 4, "unreadable": 100}
NAME_LENGTH = 120


def check_report(report: Report, overwrite: bool) -> None:
    if report is not None:
        check_output(Path(report), overwrite, folder=False)


def write_report(
    report: Report,
    overwrite: bool,
    model: "PhotoClassifier",
    answers: findings.Answers | None,
    copies: Copies,
    unreadable: Sequence[PhotoError],
) -> None:
    if report is None or not is_main_process():
        return
    import jinja2

    paths = [
        s.path for photos in (answers.dataset if answers else [], *copies.sets) for s in photos
    ]
    root = os.path.commonpath([path.absolute().parent.parent for path in paths] or [Path()])
    depth = model.config.preprocessing.depth
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": _text,
        "file": lambda path: _text(os.path.relpath(path, root)),  # a page gets passed around
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "picture": cache(lambda sample: _picture(sample, depth)),
    }
    page = environment.get_template("report.html").render(
        config=model.config,
        answers=answers,
        copies=copies,
        unreadable=unreadable,
        limits=LIMITS,
        **(_findings(model, answers) if answers else {}),
    )
    with new_file(Path(report), overwrite) as staged:
        staged.write_text(page, encoding="utf-8")


def _findings(model: "PhotoClassifier", answers: findings.Answers) -> dict[str, Any]:
    classes, scored = model.classes, answers.scored
    counts = findings.confusion(answers, classes)
    shown = findings.most_confused(counts)
    mistakes = findings.mistakes(answers, classes, model.head.blocks)
    return {
        "matrix": [(classes[i], int(counts[i].sum()), counts[i, shown].tolist()) for i in shown],
        "results": findings.class_results(counts, classes),
        "bins": reliability(
            answers.probabilities[scored], answers.dataset.targets(classes)[scored]
        ),
        "mistakes": mistakes,
        "doubts": [mistake for mistake in mistakes if mistake.doubtful],
        "groups": len(answers.dataset.groups()[scored].unique()),
    }


def _text(name: str) -> str:
    name, half = printable(name), NAME_LENGTH // 2
    return name if len(name) <= NAME_LENGTH else f"{name[:half]}…{name[-half:]}"


def _picture(sample: Sample, depth: Depth) -> str:
    try:
        image = read_photo(sample.path, depth, PICTURE_SIDE)
    except PhotoError:  # gone since it was scored
        return "data:,"
    image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    image.info.clear()  # no comment or place from the camera
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=70)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
