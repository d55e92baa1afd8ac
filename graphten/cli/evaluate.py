"""Score a model on labelled photos."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import print_scores


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_model(parser, required=True)
    options.add_data_masks(parser)
    options.add_trust(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing report")
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    from texcore.evaluation import evaluate

    model = options.load_model(args)
    given = {name: getattr(args, name) for name in ("masks", "groups", "report", "overwrite")}
    result = evaluate(model, args.data, **given, **options.run_options(args))
    facts = {"split": result.split, "seen": result.seen, "unfamiliar": result.unfamiliar}
    print_scores(
        result.scores, result.title, result.unreadable, result.copies, args.format, **facts
    )
    return int(bool(result.unreadable))
