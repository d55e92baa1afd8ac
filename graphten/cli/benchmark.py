"""Score a method under one of the papers' protocols."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from graphten import names
from graphten.cli import options
from graphten.cli.output import print_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("protocol", choices=names.PROTOCOLS, metavar="PROTOCOL", help="%(choices)s")
    parser.add_argument("--root", required=True, metavar="DIR", help="the data set's own folder")
    parser.add_argument(
        "--method",
        choices=names.NETWORK_METHODS + names.TEXTON_METHODS + names.BASELINE_METHODS,
        help="default: graphten, or texton under the texton paper's protocols",
    )
    parser.add_argument("--classifier", choices=names.CLASSIFIERS, default="ridge")
    options.add_network(parser)
    options.add_format(parser, "json")
    options.add_runtime(parser)


def run(args: Namespace) -> int:
    from graphten.benchmark.protocols import PROTOCOLS
    from graphten.benchmark.running import build_model, run_splits
    from texcore.inference import Runner
    from texcore.stage_cache import cache_stages

    protocol = PROTOCOLS[args.protocol]
    args.method = args.method or protocol.default_method
    network = options.network_options(args)
    task = protocol.load(Path(args.root), args.seed)
    model = build_model(args.method, task.classes, **network)
    runner = Runner(model, **options.run_options(args))
    stages = cache_stages(runner, task.photos, progress=True)
    result = run_splits(task, model.head, stages, args.classifier, args.seed)

    published = protocol.published.get(args.method)
    settings = {"method": args.method, "classifier": args.classifier, "seed": args.seed}
    if args.method in names.NETWORK_METHODS:
        settings |= {
            "backbone": names.DEFAULT_BACKBONE,
            "image_size": names.DEFAULT_SIZE,
            **network,
        }
        settings["precision"] = str(runner.runtime.dtype).removeprefix("torch.")
    report = {
        "protocol": args.protocol,
        "photos": len(task.photos),
        "classes": len(task.classes),
        "settings": settings,
        **result.summary(),
        "paper_accuracy": published and round(published / 100, 4),
    }
    if args.format == "json":
        print(json.dumps(report))
    else:
        _print_report(report)
    return 0


def _print_report(report: dict[str, Any]) -> None:
    low, high = report["interval"]
    deviation = "" if report["deviation"] is None else f" ± {report['deviation']:.2%}"
    paper = report["paper_accuracy"]
    print_table(
        [
            ("protocol", "{protocol}: {photos} photos in {classes} classes".format(**report)),
            ("settings", ", ".join(f"{key} {value}" for key, value in report["settings"].items())),
            ("splits", ", ".join(f"{key}: {value:.1%}" for key, value in report["splits"].items())),
            ("balanced accuracy", f"{report['balanced_accuracy']:.2%}{deviation}"),
            ("95% interval", f"{low:.2%} to {high:.2%}"),
            ("accuracy", f"{report['accuracy']:.2%}"),
            ("the paper's accuracy", f"{paper:.2%}" if paper else "none for this method"),
        ]
    )
