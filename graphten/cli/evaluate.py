"""Score a model on labelled photos."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import print_scores

TITLES = {"test": "The test split", "val": "The validation split", "all": "All photos"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_model(parser, required=True)
    options.add_data_masks(parser)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    from texcore.evaluation import evaluate

    model = options.load_model(args)
    result = evaluate(model, args.data, masks=args.masks, **options.run_options(args))
    title = TITLES[result.split]
    print_scores(result.scores, title, result.unreadable, args.format, split=result.split)
    return int(bool(result.unreadable))
