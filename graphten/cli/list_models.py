"""List the models that come with graphten."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from graphten.cli import options
from graphten.cli.output import print_table
from graphten.names import DEFAULT_MODEL

ROWS = {
    "score": "{balanced_accuracy:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%}), "
    "{folds}-fold on {dataset}",
    "size": "{megabytes:.1f} MB, and {backbone_megabytes:.0f} MB to download",
    "speed": "{photos_per_second:.1f} photos/s on {machine}",
    "licence": "{terms}",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from graphten.catalogue import bundled

    entries = [_entry(name, folder) for name, folder in bundled().items()]
    if args.format == "json":
        print(json.dumps(entries))
        return 0
    for entry in entries:
        print(entry["name"] + " (default)" * entry["default"])
        print_table([(f"  {key}", text.format(**entry)) for key, text in ROWS.items()])
        print_table([("  classes", ", ".join(entry["classes"]))])
    return 0


def _entry(name: str, folder: Path) -> dict[str, Any]:
    from graphten.catalogue import config_of
    from texcore.checkpoints.storage import WEIGHTS

    config = config_of(folder)
    assert config.fit
    assert config.fit.estimate
    assert config.credit
    assert config.cost
    return {
        "name": name,
        "default": name == DEFAULT_MODEL,
        "classes": config.classes,
        "folds": config.fit.folds,
        "megabytes": (folder / WEIGHTS).stat().st_size / 1e6,
        **config.fit.estimate.model_dump(include={"accuracy", "balanced_accuracy", "interval"}),
        **config.credit.model_dump(include={"dataset", "license", "terms"}),
        **config.cost.model_dump(),
    }
