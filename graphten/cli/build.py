"""Fit and score a model on all of a public data set, with its credit and terms in the card."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphten.cli import options
from graphten.cli.output import print_scores
from graphten.names import PUBLIC_DATA
from texcore.outputs import check_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("protocol", choices=PUBLIC_DATA, metavar="DATA_SET", help="%(choices)s")
    options.add_root(parser)
    options.add_output(parser, "DIR", "the folder to save the model in")
    options.add_network(parser)
    options.add_format(parser, "json")
    options.add_runtime(parser)
    parser.set_defaults(method="graphten")


def run(args: Namespace) -> int:
    check_output(Path(args.out), args.overwrite, folder=True)

    from graphten.benchmark.credits import fit_public
    from graphten.benchmark.protocols import load_task

    task = load_task(args.protocol, Path(args.root), args.download, args.seed)
    settings = options.network_options(args) | options.run_options(args)
    model = fit_public(args.protocol, task, seed=args.seed, **settings)
    model.save_pretrained(args.out, args.overwrite)
    print_scores(model.estimate, "Cross-validation", model.unreadable, model.copies, args.format)
    return int(bool(model.unreadable))
