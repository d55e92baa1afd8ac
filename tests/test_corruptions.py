"""Seeded damage to our own files: every reader gives a result or an InputError.

CORRUPTIONS sets the number for each file; 40 unless set.
"""

import io
import json
import os
import random
import shutil
import time

import numpy as np
import pytest
import tifffile
from PIL import Image

from graphten import InputError
from graphten.benchmark.protocols import load_task
from graphten.catalogue import load
from tests.helpers import MATERIALS, ROOT, tile, write_photos
from texcore.data import read_dataset
from texcore.photos import read_photo

COUNT = int(os.environ.get("CORRUPTIONS", 40))
SECONDS = 20
INSERTS = [b"\0", b"\xff\xff\xff\x7f", b'"', b"\n", b",", b"../", b"-1", b" ", b"x" * 300, b"\r"]
VALUES = [None, -1, 0, 1, 2, 1024, 10**12, 1e308, True, "", "/etc/passwd", "a\nb", [], {}, [0, 0]]

pytestmark = pytest.mark.filterwarnings("ignore")


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        place = rng.randrange(min(len(content), rng.choice([40, 300, 10**9])) + 1)
        new = rng.choice([rng.randbytes(1), rng.choice(INSERTS), b""])
        content[place : place + rng.choice([0, len(new), len(new), 9, 10**9])] = new
    return bytes(content)


def with_a_wrong_value(content, rng):
    node = config = json.loads(content)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.1:
            node[key] = rng.choice(VALUES)
            return json.dumps(config).encode()
        node = node[key]


def check(path, read, damage=damaged):
    whole, refusals = path.read_bytes(), []
    read()
    for seed in range(COUNT):
        path.write_bytes(damage(whole, random.Random(seed)))
        start = time.process_time()
        try:
            read()
        except InputError as error:
            refusals.append(str(error))
        assert time.process_time() - start < SECONDS, f"seed {seed} all but hangs"
    assert refusals
    assert [message for message in refusals if "\n" in message] == []


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff", "bmp", "gif", "webp", "avif", "ppm"])
def test_photos(tmp_path, kind):
    tile("brick", 0).convert("RGB").save(tmp_path / "a", kind)
    check(tmp_path / "a", lambda: read_photo(tmp_path / "a"))


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_deep_photos(tmp_path, kind):
    pixels, buffer = np.asarray(tile("brick", 0), np.uint16) * 16, io.BytesIO()
    if kind == "png":
        Image.fromarray(pixels).save(buffer, kind)
    else:
        tifffile.imwrite(buffer, np.dstack([pixels] * 3), compression="lzw")
    (tmp_path / "a").write_bytes(buffer.getvalue())
    check(tmp_path / "a", lambda: read_photo(tmp_path / "a"))


def test_tables(tmp_path):
    rows = [f'{m}/{n}.png,{m},"roll {n}",train,' for m in MATERIALS for n in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(["path,label,group,split,mask", *rows]))
    check(tmp_path / "a.csv", lambda: read_dataset(tmp_path / "a.csv"))


@pytest.mark.parametrize("protocol", ["minc2500", "outex-tc10"])
def test_split_lists(tmp_path, protocol):
    write_photos(tmp_path / "images", range(3))
    for folder in ("labels", "000"):
        (tmp_path / folder).mkdir()
    (tmp_path / "000" / "classes.txt").write_text("3\nbrick 0\ngrass 1\ngravel 2\n")
    for number, part in enumerate(("train", "validate", "test")):
        names = [f"{material}/{number:02}.png" for material in MATERIALS]
        numbered = [f"{name} {label}" for label, name in enumerate(names)]
        (tmp_path / "000" / f"{part}.txt").write_text("\n".join(["3", *numbered]))
        for split in range(1, 6):
            (tmp_path / "labels" / f"{part}{split}.txt").write_text(
                "images/" + "\nimages/".join(names)
            )
    path = tmp_path / ("labels/test1.txt" if protocol == "minc2500" else "000/test.txt")
    check(path, lambda: load_task(protocol, tmp_path))


@pytest.mark.parametrize("family", ["graphten", "texton"])
@pytest.mark.parametrize(
    ("name", "damage"),
    [("config.json", damaged), ("config.json", with_a_wrong_value), ("model.safetensors", damaged)],
)
def test_checkpoints(tmp_path, family, name, damage):
    folder = shutil.copytree(ROOT / "tests" / "format_1" / family, tmp_path / "m")
    check(folder / name, lambda: load(str(folder)).predict(tile("brick", 0)), damage)
