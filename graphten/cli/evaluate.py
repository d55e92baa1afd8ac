"""Score a model on labelled photos."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import print_scores

TITLES = {"test": "The test split", "val": "The validation split", "all": "All photos"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_model(parser, required=True)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    from texcore.data import read_dataset
    from texcore.evaluation import evaluate

    dataset = read_dataset(args.data)
    result = evaluate(options.load_model(args), dataset, **options.run_options(args))
    title = TITLES[result.split]
    print_scores(result.scores, title, result.unreadable, args.format, split=result.split)
    return int(bool(result.unreadable))
