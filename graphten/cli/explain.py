"""Show the evidence, codewords and graph edges behind an answer."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options
from graphten.cli.output import check_pictures, write_arrays
from texcore.errors import InputError
from texcore.messages import printable, tell


def add_arguments(parser: ArgumentParser) -> None:
    options.add_picture(parser, "a picture with a panel for each")
    parser.add_argument(
        "--point",
        nargs=2,
        type=float,
        metavar=("X", "Y"),
        help="the pixel whose edges are drawn (default: the strongest evidence)",
    )
    parser.add_argument("--label", help="the class to explain (default: the predicted one)")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    check_pictures(args)

    from graphten.model import GraphTEN

    model = options.load_model(args)
    if not isinstance(model, GraphTEN):
        raise InputError("a texton model has no codewords or graphs; use graphten map")
    point = args.point and tuple(args.point)
    found = model.explain(args.photo, point, args.label, **options.run_options(args))
    found.save(args.out, args.overwrite)
    if args.arrays:
        write_arrays(args, **found.arrays())
    tell(f"Wrote {args.out}")
    print(f"{printable(found.label)}  {found.probability:.1%}")
    return 0
