import ast

import pytest

from tests.helpers import ROOT, python

NETWORK = ("timm", "torch_geometric", "graphten")


@pytest.mark.parametrize(
    ("folder", "barred"),
    [
        ("texcore", (*NETWORK, "texton")),
        ("texton", (*NETWORK, "lightning")),
        ("graphten/nn", ("texcore", "texton", "timm", "lightning", "graphten.model")),
        ("graphten/training", ("graphten.cli", "graphten.benchmark")),
        ("graphten/benchmark", ("graphten.cli",)),
    ],
)
def test_imports_run_one_way(folder, barred):
    imported = [
        (path.name, f"{getattr(node, 'module', None) or ''}.{alias.name}.".lstrip("."))
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert imported
    assert [pair for pair in imported if pair[1].startswith(tuple(f"{b}." for b in barred))] == []


def test_texton_loads_nothing_of_the_network():
    loaded = python("-c", "import sys, texton; print(*sys.modules)").stdout.split()
    assert set(loaded) & {"texton", "lightning", "sklearn", *NETWORK} == {"texton"}
