"""Turn a Lightning .ckpt into a checkpoint folder."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options
from texcore.messages import tell


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ckpt", metavar="FILE.ckpt")
    options.add_output(parser, "DIR", "the folder to save the model in")


def run(args: Namespace) -> int:
    from graphten.model import GraphTEN

    GraphTEN.from_lightning(args.ckpt).save_pretrained(args.out, args.overwrite)
    tell(f"Saved the model in {args.out}")
    return 0
