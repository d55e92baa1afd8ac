"""Score a method under one of the papers' protocols."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphten import names
from graphten.cli import options
from graphten.cli.output import print_table
from texcore.errors import InputError

if TYPE_CHECKING:
    from graphten.benchmark.running import Result
    from graphten.benchmark.task import Task

    Results = Iterator[tuple[str, Result]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("protocol", choices=names.PROTOCOLS, metavar="PROTOCOL", help="%(choices)s")
    options.add_root(parser)
    parser.add_argument(
        "--method",
        choices=names.NETWORK_METHODS + names.TEXTON_METHODS + names.BASELINE_METHODS,
        help="default: graphten, or texton under the texton paper's protocols",
    )
    parser.add_argument("--classifier", choices=names.CLASSIFIERS, default="ridge")
    parser.add_argument("--splits", type=int, metavar="N", help="run only the first N")
    parser.add_argument("--ablation", action="store_true", help="add GraphTEN's parts one by one")
    parser.add_argument(
        "--out", metavar="DIR", help="for the models and curves of gradient training"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace those in --out")
    options.add_network(parser)
    options.add_training(parser)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    from graphten.benchmark.protocols import PROTOCOLS, load_task

    protocol = PROTOCOLS[args.protocol]
    args.method = args.method or protocol.default_method
    network, training = options.network_options(args), options.training_options(args)
    if args.ablation and args.method != "graphten":
        raise InputError("--ablation is for --method graphten")
    if bool(training) != bool(args.out):
        raise InputError("--out goes with --finetune or --recipe; give both or neither")
    if args.splits is not None and args.splits < 1:
        raise InputError("--splits must be at least 1")

    task = load_task(args.protocol, Path(args.root), args.download, args.seed)
    task = replace(task, splits=task.splits[: args.splits])
    results = dict(_trained(args, task, training) if training else _fitted(args, task, network))
    rows = {}
    for name, result in results.items():
        paper = protocol.published.get("graphten" if name == "+PE" else name)
        rows[name] = result.summary() | {"paper_accuracy": paper and round(paper / 100, 4)}
    report = {
        "protocol": args.protocol,
        "photos": len(task.photos),
        "classes": len(task.classes),
        "settings": _settings(args, network),
        **list(rows.values())[-1],
        **({"ablation": rows} if args.ablation else {}),
    }
    if args.format == "json":
        print(json.dumps(report))
    else:
        _print_report(report, rows)
    return 0


def _fitted(args: Namespace, task: "Task", network: dict[str, Any]) -> "Results":
    from graphten.benchmark.running import build_model, run_splits
    from texcore.inference import Runner
    from texcore.stacking import stack_stages

    model: Any = build_model(args.method, task.classes, **network)
    stages = stack_stages(Runner(model, **options.run_options(args)), task.photos, progress=True)
    if args.ablation:
        from graphten.benchmark.networks import ablate

        yield from ablate(task, model, stages, args.classifier, args.seed)
    else:
        yield args.method, run_splits(task, model.head, stages, args.classifier, args.seed)


def _trained(args: Namespace, task: "Task", training: dict[str, Any]) -> "Results":
    from graphten.benchmark.networks import ABLATION, train_splits

    rows = list(ABLATION.items())
    if args.recipe == "paper":
        rows.pop()  # it has no second order
    for name, parts in rows if args.ablation else [(args.method, {})]:
        settings = training | {"network": training["network"] | parts} | options.run_options(args)
        yield name, train_splits(task, Path(args.out) / name, **settings)


def _settings(args: Namespace, network: dict[str, Any]) -> dict[str, Any]:
    from texcore.runtime import Runtime

    settings = {"method": args.method, "seed": args.seed}
    if args.method in names.NETWORK_METHODS:
        backbone = names.PAPER_BACKBONE if args.recipe == "paper" else names.DEFAULT_BACKBONE
        dtype = str(Runtime.choose(args.device, args.precision).dtype).removeprefix("torch.")
        settings |= {"backbone": backbone, "precision": dtype}
        settings |= {} if args.image_size else {"quality": "fast"}
    given = ("recipe", "unfreeze", "epochs") if args.recipe else ("classifier",)
    return settings | network | {key: getattr(args, key) for key in given if getattr(args, key)}


def _print_report(report: dict[str, Any], rows: dict[str, dict[str, Any]]) -> None:
    print("{protocol}: {photos} photos in {classes} classes".format(**report))
    print(", ".join(f"{key} {value}" for key, value in report["settings"].items()))
    print("splits:", ", ".join(f"{key} ({value:.1%})" for key, value in report["splits"].items()))
    table = [("", "balanced accuracy", "95% interval", "accuracy", "in the paper")]
    for name, row in rows.items():
        deviation = "" if row["deviation"] is None else f" ± {row['deviation']:.2%}"
        table.append(
            (
                name,
                f"{row['balanced_accuracy']:.2%}{deviation}",
                "{:.2%} to {:.2%}".format(*row["interval"]),
                f"{row['accuracy']:.2%}",
                f"{row['paper_accuracy']:.2%}" if row["paper_accuracy"] else "none",
            )
        )
    print()
    print_table(table)
