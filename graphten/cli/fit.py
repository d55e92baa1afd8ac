"""Fit a model to your own labelled photos."""

import importlib
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphten.cli import options
from graphten.cli.output import print_scores
from graphten.names import NETWORK_METHODS, TEXTON_METHODS
from texcore.messages import printable
from texcore.outputs import check_output


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "DIR", "the folder to save the model in")
    parser.add_argument(
        "--method",
        choices=NETWORK_METHODS + TEXTON_METHODS,
        default="graphten",
        help="linear is the yardstick: average pooling and the same classifier. "
        "texton and those after it need no network",
    )
    options.add_network(parser)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    check_output(Path(args.out), args.overwrite, folder=True)
    network = options.network_options(args)

    from texcore.data import read_dataset

    dataset = read_dataset(args.data)

    home = "graphten" if args.method in NETWORK_METHODS else "texton"
    model = importlib.import_module(home).fit(
        dataset, method=args.method, seed=args.seed, **network, **options.run_options(args)
    )
    model.save_pretrained(args.out, args.overwrite)
    print(f"Saved the model in {printable(args.out)}", file=sys.stderr)
    record = model.config.fit
    title = f"{record.folds}-fold cross-validation"
    print_scores(
        record.estimate,
        title,
        model.unreadable,
        args.format,
        method=args.method,
        folds=record.folds,
    )
    return int(bool(model.unreadable))
