"""Show which material is where in a photo."""

import json
from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import check_pictures, print_table, write_arrays
from texcore.messages import tell


def add_arguments(parser: ArgumentParser) -> None:
    options.add_picture(parser, "the photo with the materials laid over it")
    parser.add_argument(
        "--size",
        type=int,
        metavar="PX",
        help="scale the shorter side to this; larger is finer (default: as the training photos)",
    )
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    check_pictures(args)
    found = options.load_model(args).map(args.photo, args.size, **options.run_options(args))
    found.save(args.out, args.overwrite)
    if args.arrays:
        write_arrays(
            args, labels=found.labels, probabilities=found.probabilities, classes=found.classes
        )
    tell(f"Wrote {args.out}")
    if args.format == "json":
        print(json.dumps({"path": args.photo, "shares": found.shares}))
    else:
        rows = [(name, f"{share:6.1%}") for name, share in found.shares.items() if share]
        print_table([("class", "share"), *rows])
    return 0
