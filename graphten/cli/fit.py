"""Fit a model to your own labelled photos."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphten.cli import options
from graphten.cli.output import print_scores
from graphten.names import DEFAULT_BACKBONE, DEFAULT_SIZE, METHODS
from texcore.messages import printable
from texcore.outputs import check_output


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "DIR", "the folder to save the model in")
    parser.add_argument(
        "--method",
        choices=METHODS,
        default=METHODS[0],
        help="linear is the yardstick: average pooling and the same classifier",
    )
    parser.add_argument(
        "--backbone", default=DEFAULT_BACKBONE, help="a timm name (default: %(default)s)"
    )
    parser.add_argument(
        "--image-size", type=int, default=DEFAULT_SIZE, metavar="PX", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    check_output(Path(args.out), args.overwrite, folder=True)

    from texcore.data import read_dataset

    dataset = read_dataset(args.data)

    from graphten.training.closed_form import fit

    model = fit(
        dataset,
        method=args.method,
        backbone=args.backbone,
        image_size=args.image_size,
        seed=args.seed,
        **options.run_options(args),
    )
    model.save_pretrained(args.out, args.overwrite)
    print(f"Saved the model in {printable(args.out)}", file=sys.stderr)
    record = model.config.fit
    assert record is not None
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
