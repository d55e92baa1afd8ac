"""Write a model as an ONNX file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphten.cli import options
from texcore.errors import InputError
from texcore.messages import tell
from texcore.outputs import check_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=options.MODEL_HELP)
    options.add_output(parser, "FILE.onnx", "the file to write")


def run(args: Namespace) -> int:
    check_output(Path(args.out), args.overwrite, folder=False)

    from graphten.model import GraphTEN

    model = options.load_model(args)
    if not isinstance(model, GraphTEN):
        raise InputError("a texton model counts outside its network, so it has no ONNX form")
    tell("Exporting")
    model.export_onnx(args.out, args.overwrite)
    tell(f"Wrote {args.out}, which gives PyTorch's logits")
    return 0
