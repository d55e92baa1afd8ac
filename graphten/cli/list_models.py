"""List the models that come with graphten."""

import json
from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import print_table
from graphten.names import DEFAULT_MODEL


def add_arguments(parser: ArgumentParser) -> None:
    options.add_format(parser, "json")


def run(args: Namespace) -> int:
    from graphten.catalogue import bundled, config_of

    entries = []
    for name, folder in bundled().items():
        config = config_of(folder)
        assert config.fit
        assert config.fit.estimate
        assert config.credit
        entries.append(
            {
                "name": name,
                "default": name == DEFAULT_MODEL,
                "balanced_accuracy": config.fit.estimate.balanced_accuracy,
                "classes": config.classes,
                "terms": config.credit.terms,
            }
        )
        if args.format == "table":
            print_table(
                [
                    (f"{name}{' (default)' if name == DEFAULT_MODEL else ''}", ""),
                    ("  classes", ", ".join(config.classes)),
                    ("  cross-validated", str(config.fit.estimate)),
                    ("  terms", config.credit.terms),
                ]
            )
    if args.format == "json":
        print(json.dumps(entries))
    return 0
