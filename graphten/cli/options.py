"""Arguments that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING, Any

from graphten.names import DEFAULT_BACKBONE, DEFAULT_MODEL, NETWORK_METHODS, QUALITIES, RECIPES
from texcore.errors import InputError

if TYPE_CHECKING:
    from texcore.inference import RunOptions
    from texcore.model import PhotoClassifier

MODEL_HELP = "a folder, a name from 'graphten list', or a Hub owner/repo"


def add_photos(parser: ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTOS", help="files or folders")
    parser.add_argument(
        "--masks",
        metavar="PATH",
        help="a folder of masks named like the photos, or the mask of a single photo",
    )


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a folder of class folders, one with train/val/test inside, "
        "or a CSV with the columns path and label",
    )


def add_root(parser: ArgumentParser) -> None:
    parser.add_argument("--root", required=True, metavar="DIR", help="the data set's own folder")
    parser.add_argument("--download", action="store_true", help="fetch the data set into DIR")


def add_model(parser: ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        required=required,
        help=MODEL_HELP + ("" if required else " (default: %(default)s)"),
    )


def add_output(parser: ArgumentParser, metavar: str, description: str) -> None:
    parser.add_argument("--out", required=True, metavar=metavar, help=description)
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")


def add_format(parser: ArgumentParser, *others: str) -> None:
    parser.add_argument("--format", choices=("table", *others), default="table")


def add_network(parser: ArgumentParser) -> None:
    parser.add_argument("--backbone", help=f"a timm name (default: {DEFAULT_BACKBONE})")
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--quality",
        choices=QUALITIES,
        help="see photos at 224 px (fast, the default), at 336 px, or at both 448 and 224 px",
    )
    size.add_argument("--image-size", type=int, metavar="PX", help="one size of your own")
    parser.add_argument("--seed", type=int, default=0)


def add_data_masks(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--masks",
        action=BooleanOptionalAction,
        help="use the data set's masks (default: those that a CSV lists)",
    )


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--groups",
        choices=("auto", "subfolders", "given"),
        default="auto",
        help="what stays on one side of every split: a CSV's groups and copies of a photo (auto), "
        "each subfolder of a class too, or only what a CSV gives",
    )
    parser.add_argument("--report", metavar="FILE.html", help="write a page about the results")


def add_picture(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("photo", metavar="PHOTO")
    add_output(parser, "FILE.png", description)
    parser.add_argument("--arrays", metavar="FILE.npz", help="write the numbers behind it too")
    add_model(parser)


def add_training(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("gradient training")
    which = group.add_mutually_exclusive_group()
    which.add_argument(
        "--finetune",
        dest="recipe",
        action="store_const",
        const="finetune",
        help="train on from the fit, stopping early; run the command again to resume",
    )
    which.add_argument(
        "--recipe", choices=RECIPES, help="paper: its ResNet-50 network and settings"
    )
    group.add_argument(
        "--unfreeze",
        choices=("head", "last", "all"),
        help="the head alone, the backbone's last stage too (--finetune's default), or everything",
    )
    group.add_argument("--epochs", type=int, metavar="N", help="at most")


def training_options(args: Namespace) -> dict[str, Any]:
    """The keywords of ``train``, or none for a closed-form fit."""
    if not args.recipe:
        if args.unfreeze or args.epochs is not None:
            raise InputError("--unfreeze and --epochs need --finetune or --recipe")
        return {}
    if args.method not in NETWORK_METHODS:
        raise InputError(f"--method {args.method} has no weights to train; use graphten or linear")
    names = ("recipe", "unfreeze", "epochs", "method", "seed", "overwrite")
    return {name: getattr(args, name) for name in names} | {"network": network_options(args)}


def add_runtime(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:1 or mps")
    group.add_argument("--precision", choices=("auto", "fp32", "bf16", "fp16"), default="auto")
    group.add_argument("--batch-size", type=int, metavar="N", help="default: 4 on a CPU, else 64")
    group.add_argument(
        "--value-range",
        nargs=2,
        type=float,
        metavar=("BLACK", "WHITE"),
        help="of 16-bit and float photos, such as 0 4095",
    )


def run_options(args: Namespace) -> "RunOptions":
    return {
        "device": args.device,
        "precision": args.precision,
        "batch_size": args.batch_size,
        "value_range": args.value_range and tuple(args.value_range),
        "distributed": True,
    }


def network_options(args: Namespace) -> dict[str, Any]:
    """The network's options that were given."""
    given = {name: getattr(args, name) for name in ("backbone", "quality", "image_size")}
    given = {name: value for name, value in given.items() if value is not None}
    if given and args.method not in NETWORK_METHODS:
        raise InputError(
            f"--method {args.method} has no network; drop --{min(given).replace('_', '-')}"
        )
    return given


def load_model(args: Namespace) -> "PhotoClassifier":
    from graphten.catalogue import load

    return load(args.model)
