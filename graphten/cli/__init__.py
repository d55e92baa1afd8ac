"""The ``graphten`` command. Each command imports torch only once it runs."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from graphten import __version__
from graphten.cli import (
    benchmark,
    build,
    convert,
    evaluate,
    explain,
    export,
    features,
    fit,
    list_models,
    map,
    predict,
    push,
)
from texcore.errors import InputError
from texcore.messages import is_main_process, tell

COMMANDS = {
    "predict": predict,
    "fit": fit,
    "evaluate": evaluate,
    "features": features,
    "map": map,
    "explain": explain,
    "list": list_models,
    "export": export,
    "push": push,
    "convert": convert,
    "benchmark": benchmark,
    "build": build,
}


def console() -> int:
    """Run as a program. Searching torch's objects for garbage would add a second."""
    gc.set_threshold(50_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 if all was done, 1 if some input failed, and 2 for wrong usage."""
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _processes(args):
            status: int = COMMANDS[args.command].run(args)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:  # as in `| head`; spare Python's own flush at exit the same error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}", 2)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return status


@contextmanager
def _processes(args: argparse.Namespace) -> Iterator[None]:
    """Under torchrun or srun, join the other processes, and let only the first print results."""
    if not {"LOCAL_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"} & os.environ.keys():
        yield
        return
    from texcore import distributed

    distributed.join(getattr(args, "device", "cpu"))
    with open(os.devnull, "w") as nowhere:
        with redirect_stdout(sys.stdout if is_main_process() else nowhere):
            yield
    distributed.gather(None)  # a launcher ends them all when one exits with an error row
    distributed.leave()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="graphten", description="Recognise materials and textures in photos."
    )
    parser.add_argument("--version", action="version", version=f"graphten {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser


def _fail(message: str, status: int) -> int:
    tell(f"graphten: {message}")
    return status
