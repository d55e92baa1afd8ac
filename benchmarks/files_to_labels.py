"""Time files to labels against timm's own recipe on the same backbone, in one run.

Usage: python benchmarks/files_to_labels.py PHOTOS [--model M] [--limit N]
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import timm
import torch
from PIL import Image

from graphten import GraphTEN
from graphten.names import DEFAULT_MODEL
from texcore.photos import find_photos
from texcore.runtime import Runtime

T = TypeVar("T")


def timm_recipe(name: str, classes: int, size: int) -> Callable[[Sequence[Path]], list[int]]:
    """fp32, the model's own transform and batches of 32, with a classifier of our size."""
    fixed = {"img_size": size} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    model = timm.create_model(name, pretrained=True, num_classes=classes, **fixed).eval()
    config = timm.data.resolve_model_data_config(model) | {"input_size": (3, size, size)}
    transform = timm.data.create_transform(**config, is_training=False)

    @torch.inference_mode()
    def labels(paths: Sequence[Path]) -> list[int]:
        found = []
        for start in range(0, len(paths), 32):
            batch = [transform(Image.open(p).convert("RGB")) for p in paths[start : start + 32]]
            found += model(torch.stack(batch)).argmax(1).tolist()
        return found

    return labels


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--limit", type=int, default=1000, help="photos, spread over the folder")
    args = parser.parse_args()
    paths = list(find_photos(args.photos))
    paths = paths[:: max(1, len(paths) // args.limit)][: args.limit]

    model = GraphTEN.from_pretrained(args.model)
    peer = timm_recipe(model.config.backbone.name or "", len(model.classes), 224)
    peer(paths[:4])
    model.predict(paths[:4])
    command = [sys.executable, "-m", "graphten", "predict", "--model", args.model, *map(str, paths)]

    peer_time, _ = timed(lambda: peer(paths))
    auto_time, auto = timed(lambda: model.predict(paths))
    fp32_time, fp32 = timed(lambda: model.predict(paths, precision="fp32"))
    cli_time, _ = timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))

    print(f"{len(paths)} photos, {torch.get_num_threads()} threads, {Runtime.choose()}")
    for name, seconds in {
        "timm's recipe": peer_time,
        "graphten": auto_time,
        "graphten in fp32": fp32_time,
        "graphten predict, start-up included": cli_time,
    }.items():
        print(f"{name:36} {len(paths) / seconds:7.1f} photos/s {peer_time / seconds:6.2f}x")
    same = sum(a.label == b.label for a, b in zip(auto, fp32, strict=True))
    print(f"same label as in fp32: {same} of {len(paths)} ({same / len(paths):.1%})")


if __name__ == "__main__":
    main()
