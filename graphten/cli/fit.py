"""Fit a model to your own labelled photos."""

import importlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from graphten.cli import options
from graphten.cli.output import print_scores
from graphten.names import NETWORK_METHODS, TEXTON_METHODS
from texcore.messages import tell
from texcore.outputs import check_output


def add_arguments(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "DIR", "the folder to save the model in")
    parser.add_argument(
        "--method",
        choices=NETWORK_METHODS + TEXTON_METHODS,
        default="graphten",
        help="linear is the yardstick: average pooling and the same classifier. "
        "texton and those after it need no network",
    )
    options.add_network(parser)
    options.add_data_masks(parser)
    options.add_trust(parser)
    options.add_format(parser, "json")
    options.add_training(parser)
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    network, training = options.network_options(args), options.training_options(args)
    if not training:  # a training run may be resuming there
        check_output(Path(args.out), args.overwrite, folder=True)

    from texcore.data import read_dataset

    dataset = read_dataset(args.data, args.masks, args.groups)
    shared = {"groups": args.groups, "report": args.report, **options.run_options(args)}
    package = importlib.import_module("graphten" if args.method in NETWORK_METHODS else "texton")
    if training:
        model = package.train(dataset, args.out, **training, **shared)
        record = model.config.training
        scores = record.kept
        title = (
            f"Kept epoch {record.kept_epoch} of {record.epochs}; the start (epoch 0) had "
            f"{record.start.balanced_accuracy:.1%}.\nOn the validation photos that chose it"
        )
        facts = record.model_dump(exclude={"kept"})
    else:
        model = package.fit(
            dataset,
            method=args.method,
            seed=args.seed,
            overwrite=args.overwrite,
            **network,
            **shared,
        )
        # The report may be in there by now.
        within = args.report and Path(args.out).resolve() in Path(args.report).resolve().parents
        model.save_pretrained(args.out, args.overwrite or bool(within))
        scores, facts = model.estimate, {"folds": model.config.fit.folds}
        title = f"{facts['folds']}-fold cross-validation"
    tell(f"Saved the model in {args.out}")
    probe = model.config.probe
    facts |= {"method": args.method, "probe": probe and probe.model_dump()}
    print_scores(scores, title, model.unreadable, model.copies, args.format, **facts)
    if probe and args.format == "table" and args.method != "linear" and not training:
        print(f"A linear probe on the same folds: balanced accuracy {probe.balanced_accuracy:.1%}")
    return int(bool(model.unreadable or facts.get("diverged")))
