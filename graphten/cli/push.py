"""Upload a model to the Hugging Face Hub."""

from argparse import ArgumentParser, Namespace

from graphten.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=options.MODEL_HELP)
    parser.add_argument("repo", metavar="REPO_ID", help="owner/name; log in with: hf auth login")
    parser.add_argument("--public", action="store_true", help="let everyone see it")


def run(args: Namespace) -> int:
    from graphten.catalogue import bundled, config_of
    from texcore.checkpoints.hub import push
    from texcore.checkpoints.locating import locate
    from texcore.checkpoints.storage import read_weights

    folder = locate(args.model, bundled())
    config = config_of(folder)
    read_weights(folder)  # refuses a damaged file
    print(push(folder, config, args.repo, private=not args.public, token=None))
    return 0
