"""Write docs/api.md from the docstrings."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
PACKAGES = ("graphten", "graphten.nn", "texton")
OTHERS = (
    "texton.sklearn.TextonFeatures",
    "graphten.config.HeadConfig",
    "graphten.config.BackboneConfig",
    "graphten.explanation.Explanation",
    "texcore.model.PhotoClassifier",
    "texcore.inference.RunOptions",
    "texcore.checkpoints.hub.HubOptions",
    "texcore.evaluation.Evaluation",
    "texcore.scores.Scores",
    "texcore.data.copies.Copies",
    "texcore.maps.MaterialMap",
)
INTERNAL = frozenset(
    "copies_freely encode from_config inputs keep_out_of_validation min_side remember "
    "stage_settings tiling training_photos window_logits".split()
)


def signature(name: str, node: ast.FunctionDef) -> str:
    """Without annotations, which the docstrings make plain."""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    is_property = any("property" in ast.unparse(d) for d in node.decorator_list)
    return f"`{name}`" if is_property else f"`{name}({arguments})`"


def prose(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    text = re.sub(
        r":(?:class|func|meth|mod|data):`(?:~[\w.]*\.)?", "`", ast.get_docstring(node) or ""
    )
    text = re.sub(r":math:`(.*?)`", r"$\1$", text).replace("``", "`")
    for paragraph in filter(None, text.split("\n\n")):
        title, _, rest = paragraph.partition("\n")
        body = textwrap.dedent(rest)
        if title == ".. math::":
            yield f"```math\n{body}\n```"
        elif title in ("Args:", "Attributes:", "Raises:"):
            yield re.sub(r"(?m)^(\S+):", r"- `\1`:", body.replace("\n    ", " "))
        else:
            yield f"{title} {body}" if title in ("Returns:", "Shapes:") else paragraph


def entry(name: str, thing: Any) -> Iterator[str]:
    node = ast.parse(inspect.getsource(thing)).body[0]
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    yield f"## {name}"
    if isinstance(node, ast.FunctionDef):
        yield signature(node.name, node)
        yield from prose(node)
        return
    methods = {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}
    if fields := [ast.unparse(item) for item in node.body if isinstance(item, ast.AnnAssign)]:
        if "__init__" not in methods:
            yield "Fields: " + ", ".join(f"`{field.partition(':')[0]}`" for field in fields)
    if "__init__" in methods:
        yield signature(node.name, methods["__init__"])
    yield from prose(node)
    for method in methods.values():
        if ast.get_docstring(method) and method.name[0] != "_" and method.name not in INTERNAL:
            yield f"### {signature(method.name, method)}"
            yield from prose(method)


def page() -> str:
    names = [f"{p}.{name}" for p in PACKAGES for name in sorted(importlib.import_module(p).__all__)]
    parts = [
        "# API reference",
        "Written from the docstrings. `GraphTEN` and `TextonClassifier` also have the methods of "
        "[`PhotoClassifier`](#texcoremodelphotoclassifier).",
    ]
    for name in (*names, *OTHERS):
        module, _, last = name.rpartition(".")
        parts += entry(name, getattr(importlib.import_module(module), last))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
