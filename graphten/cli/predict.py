"""Name the material in each photo."""

import csv
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from graphten.cli import options
from graphten.cli.output import cell
from texcore.errors import PhotoError
from texcore.messages import printable

if TYPE_CHECKING:
    from texcore.inference import Prediction

Result: TypeAlias = "Prediction | PhotoError"
Writer: TypeAlias = Callable[[Result], None]


def add_arguments(parser: ArgumentParser) -> None:
    options.add_photos(parser)
    options.add_model(parser)
    parser.add_argument("--top", type=int, default=3, metavar="K", help="classes to list (3)")
    options.add_format(parser, "csv", "jsonl")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    model = options.load_model(args)
    results = model.predict_stream(args.photos, args.top, args.masks, **options.run_options(args))
    write: Writer = _write_jsonl
    if args.format == "csv":
        write = _csv_writer(min(args.top, len(model.classes)))
    elif args.format == "table":
        write = _table_writer(max(len(printable(name)) for name in model.classes))
    failed = False
    for result in results:
        failed |= isinstance(result, PhotoError)
        write(result)
        sys.stdout.flush()
    return int(failed)


def _write_jsonl(result: Result) -> None:
    if isinstance(result, PhotoError):
        print(json.dumps({"path": result.path, "error": result.reason}))
    else:
        row = {name: value for name, value in vars(result).items() if name != "unfamiliarity"}
        print(json.dumps(row | {"top": [guess._asdict() for guess in result.top]}))


def _csv_writer(top: int) -> Writer:
    ranks = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    columns = [f"{name}{rank}" for rank in ranks for name in ("label", "probability")]
    writer = csv.DictWriter(
        sys.stdout, ["path", *columns, "unfamiliar", "error"], lineterminator="\n"
    )
    writer.writeheader()

    def write(result: Result) -> None:
        if isinstance(result, PhotoError):
            row = {"error": result.reason}
        else:
            values = [text for g in result.top for text in (cell(g.label), f"{g.probability:.6f}")]
            row = dict(zip(columns, values, strict=True))
            row["unfamiliar"] = {True: "true", False: "false", None: ""}[result.unfamiliar]
        writer.writerow({"path": cell(result.path or ""), **row})

    return write


def _table_writer(width: int) -> Writer:
    def write(result: Result) -> None:
        if isinstance(result, PhotoError):
            print(f"{'ERROR':{width + 8}}  {printable(str(result))}")
            return
        others = ", ".join(f"{g.label} {g.probability:.1%}" for g in result.top[1:])
        rest = printable(f"{result.path}  ({others})" if others else f"{result.path}")
        flag = "  UNFAMILIAR" if result.unfamiliar else ""
        print(f"{printable(result.label):{width}}  {result.probability:6.1%}  {rest}{flag}")

    return write
