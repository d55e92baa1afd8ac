"""Time every feature, through Python and the command line, beside its peer in the same run.

Usage: python benchmarks/speed.py PHOTOS [--only PART...] [--radam CHECKOUT], where PHOTOS is a
folder of class folders. Times through the command line include its start.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import peers
import torch
from PIL import Image

import texton
from graphten import GraphTEN, evaluate, fit
from texcore.inference import Runner
from texcore.photos import find_photos
from texcore.runtime import Runtime


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments: object) -> Callable[[], object]:
    words = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, words, check=True, capture_output=True)


command = partial(python, "-m", "graphten")


def row(name: str, peer: float | None, **ours: float) -> None:
    cells = [
        f"{way} {took:.2f} s" + (f" ({peer / took:.2f}x)" if peer else "")
        for way, took in ours.items()
    ]
    print(f"{name}:", *([f"peer {peer:.2f} s,"] if peer else []), ", ".join(cells), flush=True)


class Bench:
    def __init__(self, photos: Path, scratch: Path, radam: Path | None) -> None:
        self.scratch, self.radam = scratch, radam
        self.paths = list(find_photos(photos))
        self.model = GraphTEN.from_pretrained()
        self.model.predict(self.paths[:8])

    def some(self, count: int) -> list[Path]:
        picks = np.linspace(0, len(self.paths) - 1, min(count, len(self.paths)))
        return [self.paths[round(pick)] for pick in picks]

    def folder(self, name: str, paths: Sequence[Path]) -> Path:
        for number, path in enumerate(paths):
            (home := self.scratch / name / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, home / f"{number}{path.suffix}")
        return self.scratch / name

    def enlarged(self, path: Path, size: tuple[int, int], name: str) -> Path:
        """With grain, so that the file is as large as a camera's."""
        pixels = np.array(Image.open(path).convert("RGB").resize(size))
        pixels ^= np.random.default_rng(0).integers(0, 8, (*pixels.shape[:2], 1), np.uint8)
        Image.fromarray(pixels).save(self.scratch / name, quality=92)
        return self.scratch / name

    @cached_property
    def phone(self) -> list[Path]:
        return [self.enlarged(p, (4000, 3000), f"{n}.jpg") for n, p in enumerate(self.some(32))]

    @cached_property
    def scan(self) -> Path:
        return self.enlarged(self.paths[0], (10_000, 10_000), "scan.jpg")

    def labels(self) -> None:
        peer = peers.timm_recipe(num_classes=len(self.model.classes))
        peer(self.paths[:4])
        for name, paths in (
            ("Labels for 1,000 photos", self.some(1000)),
            ("Labels for 32 JPEGs of 12 MP", self.phone),
            ("Label for one JPEG of 100 MP", [self.scan]),
            ("Label for one photo", self.paths[:1]),
        ):
            timed = partial(seconds, repeats=3 if len(paths) == 1 else 1)
            row(
                name,
                timed(partial(peer, paths)),
                Python=timed(partial(self.model.predict, paths)),
                command=seconds(command("predict", *paths)),
            )

    def precision(self) -> None:
        """What a processor without bf16 instructions gets, and whether the labels agree."""
        if Runtime.choose().dtype != torch.float32:
            paths, peer = self.some(400), peers.timm_recipe(num_classes=10)
            exact = partial(self.model.predict, paths, precision="fp32")
            row("Labels in fp32", seconds(partial(peer, paths)), Python=seconds(exact))
            pairs = zip(self.model.predict(paths), exact(), strict=True)
            print(f"The fp32 label: {sum(a.label == b.label for a, b in pairs)} of {len(paths)}")

    def cold(self) -> None:
        peer, ours = (
            python("-c", peers.ONE_PHOTO_SCRIPT, self.paths[0]),
            command("predict", self.paths[0]),
        )
        row("One photo, from a cold start", seconds(peer, 5), command=seconds(ours, 5))

    def head(self) -> None:
        runner = Runner(self.model)
        batch = torch.stack([*map(self.model.transform, self.some(runner.runtime.batch_size))])
        with torch.no_grad():
            stages = runner.stages(batch)
            head = seconds(lambda: runner.describe(*stages)[0].cpu(), 10)
            backbone = seconds(lambda: runner.stages(batch)[-1].cpu(), 10)
        print(f"The head takes {head / backbone:.1%} of the backbone's time")

    def fitting(self) -> None:
        paths = self.some(1000)
        peer, times = seconds(partial(peers.probe_fit, paths)), {}
        for way in ("Python", "command"):
            os.environ["GRAPHTEN_CACHE"] = str(self.scratch / f"{way}-cache")
            data, out = self.folder(way, paths), self.scratch / "model"
            ours = (
                partial(fit, data, progress=False)
                if way == "Python"
                else command("fit", data, "--out", out, "--overwrite")
            )
            times[way] = seconds(ours)
            for number, path in enumerate(paths[::20]):
                mirrored = Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
                mirrored.convert("RGB").save(data / path.parent.name / f"new{number}.jpg")
            row(
                "Fitting again with 5% more, against the first fit",
                times[way],
                **{way: seconds(ours)},
            )
        row(f"Fitting {len(paths)} photos", peer, **times)
        if self.radam:
            few = self.some(64)
            took = seconds(partial(peers.radam_fit(self.radam), few)) * len(paths) / len(few)
            row("The same against RADAM, scaled up from 64 photos", took, **times)

    def others(self) -> None:
        """Features that no peer has."""
        os.environ["GRAPHTEN_CACHE_GB"] = "0"
        model, data, one = self.model, self.folder("few", self.some(100)), self.paths[0]
        textons, picture = texton.fit(data, progress=False), self.scratch / "out.png"
        large = self.enlarged(one, (4000, 3000), "large.jpg")
        textons.save_pretrained(saved := self.scratch / "textons")

        def writing(*words: object, name: str = "out.png") -> Callable[[], object]:
            return command(*words, "--out", self.scratch / name, "--overwrite")

        jobs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
            "Descriptors of 100": (
                partial(model.embed, data),
                writing("features", data, name="f.npz"),
            ),
            "Texton fit of 100": (
                partial(texton.fit, data, progress=False),
                writing("fit", data, "--method", "texton", name="t"),
            ),
            "Texton labels for 100": (
                partial(textons.predict, data),
                command("predict", data, "--model", saved),
            ),
            "Texton report on 100": (
                partial(evaluate, textons, data, report=self.scratch / "a.html", progress=False),
                command("evaluate", data, "--model", saved, "--report", self.scratch / "b.html"),
            ),
            "Explanation": (
                lambda: model.explain(one).save(picture, True),
                writing("explain", one),
            ),
            "Map of one photo": (lambda: model.map(one).save(picture, True), writing("map", one)),
            "Map of 12 MP": (lambda: model.map(large).save(picture, True), writing("map", large)),
            "ONNX export": (
                partial(model.export_onnx, self.scratch / "a.onnx"),
                writing("export", "convnext_tiny.fmd", name="b.onnx"),
            ),
        }
        for name, (call, line) in jobs.items():
            row(name, None, Python=seconds(call), command=seconds(line))

    def textons(self) -> None:
        """Started by a shell, since a child of this process would inherit its peak memory."""
        script = Path(__file__).with_name("texton_speed.py")
        subprocess.run(["sh", "-c", '"$0" "$1" && :', sys.executable, script], check=True)


def main() -> None:
    parts = ("labels", "precision", "cold", "head", "fitting", "others", "textons")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--radam", type=Path, help="a checkout of scabini/RADAM")
    args = parser.parse_args()
    Image.MAX_IMAGE_PIXELS = None
    print(f"{torch.get_num_threads()} threads, {Runtime.choose()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.photos, Path(scratch), args.radam)
        for part in args.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
