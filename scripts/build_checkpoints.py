"""Rebuild the named checkpoints, their cards in model_cards/ and their reference outputs.

Usage: python scripts/build_checkpoints.py DATA, where DATA holds ``fmd`` and ``outex_tc10``.
Run it on an idle machine, since it times each model.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from skimage import data as samples

import texton
from graphten import GraphTEN, backbones
from graphten.benchmark.credits import CREDITS, fit_public
from graphten.benchmark.outex import read_outex_list
from graphten.benchmark.protocols import load_task
from graphten.names import BUNDLED, DEFAULT_MODEL
from texcore.checkpoints.cards import model_card
from texcore.checkpoints.config import Cost
from texcore.checkpoints.storage import CARD
from texcore.data import Dataset
from texcore.model import PhotoClassifier
from texcore.photos import find_photos
from texcore.runtime import Runtime
from texton import classifier

ROOT = Path(__file__).parent.parent
NETWORKS: dict[str, dict[str, Any]] = {
    DEFAULT_MODEL: {},
    "resnet50.fmd": {"backbone": "resnet50.a1_in1k", "quality": "balanced"},
    "dinov2_base.fmd": {"backbone": "vit_base_patch14_dinov2.lvd142m"},
}
SAMPLES = ("brick", "grass", "gravel", "coffee")


def fit_named(name: str, data: Path) -> PhotoClassifier:
    if name in NETWORKS:
        return fit_public("fmd", load_task("fmd", data / "fmd"), **NETWORKS[name])
    model = texton.fit(Dataset(read_outex_list(data / "outex_tc10", "000", "train")))
    model.configure(credit=CREDITS["outex-tc10"])
    return model


def cost(model: PhotoClassifier, data: Path) -> Cost:
    photos = list(find_photos(data / "fmd" / "image"))[::20]
    model.predict(photos[:4], device="cpu")
    start = time.perf_counter()
    model.predict(photos, device="cpu")
    rate = len(photos) / (time.perf_counter() - start)
    size = (
        backbones.download_weights(base).stat().st_size if (base := model.config.base_model) else 0
    )
    bf16 = "with" if Runtime.choose("cpu").dtype == torch.bfloat16 else "without"
    return Cost(
        backbone_megabytes=round(size / 1e6),
        photos_per_second=round(rate, 1),
        machine=f"{torch.get_num_threads()} CPU cores {bf16} bf16 instructions",
    )


def build(name: str, data: Path) -> None:
    model = fit_named(name, data)
    model.configure(cost=cost(model, data))
    folder = (BUNDLED if name in NETWORKS else classifier.BUNDLED) / name
    (model.save_head if isinstance(model, GraphTEN) else model.save_pretrained)(folder, True)
    card = model_card(model.config, name).text()
    for path in (folder / CARD, ROOT / "model_cards" / f"{name}.md"):
        path.write_text(card, encoding="utf-8")
    with torch.no_grad():
        logits = {n: model(model.transform(getattr(samples, n)())[None])[0] for n in SAMPLES}
    rounded = {n: [round(value, 3) for value in row.tolist()] for n, row in logits.items()}
    (ROOT / "tests" / "reference" / f"{name}.json").write_text(json.dumps(rounded) + "\n")


def main() -> None:
    names = [*NETWORKS, classifier.DEFAULT_MODEL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    for name in args.only:
        build(name, args.data)


if __name__ == "__main__":
    main()
