"""Test scores before and after fine-tuning, on the first split of two protocols.

Usage: python benchmarks/finetuning.py DATA, where DATA holds fmd and magnetic_tile.
"""

import argparse
import tempfile
import time
from pathlib import Path

from graphten import MaterialDataModule, evaluate, fit, train
from graphten.benchmark.protocols import PROTOCOLS

FOLDERS = {"fmd-half": "fmd", "magnetic-tile": "magnetic_tile"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("| Protocol | Unfrozen | Start | After | Kept epoch | Time |")
    for protocol, folder in FOLDERS.items():
        task = PROTOCOLS[protocol].load(data / folder, 0)
        _, *parts = task.splits[0]
        photos, test = (task.dataset().subset(rows.tolist()) for rows in parts)
        start = fit(MaterialDataModule(photos, progress=False), progress=False)
        before = evaluate(start, test, progress=False).scores.balanced_accuracy
        for unfreeze in ("head", "last"):
            with tempfile.TemporaryDirectory() as out:
                began = time.perf_counter()
                model = train(photos, out, unfreeze=unfreeze, progress=False)
                took = time.perf_counter() - began
            after = evaluate(model, test, progress=False).scores.balanced_accuracy
            record = model.config.training
            assert record
            print(
                f"| {protocol} | {unfreeze} | {before:.1%} | {after:.1%} | "
                f"{record.kept_epoch} of {record.epochs} | {took:.0f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
