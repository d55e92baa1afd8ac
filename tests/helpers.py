import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from skimage import data

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
SMALL = {"backbone": "resnet18.a1_in1k", "image_size": 64, "progress": False}
MATERIALS = ("brick", "grass", "gravel")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def tile(material, number, side=96):
    """One of 25 tiles of a real photo, none of which overlap."""
    top, left = (96 * n for n in divmod(number, 5))
    return Image.fromarray(getattr(data, material)()[top : top + side, left : left + side])


def write_photos(root, numbers=range(8), materials=MATERIALS):
    for material in materials:
        (root / material).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            tile(material, number).save(root / material / f"{number:02}.png")
    return root


def python(*args, **options):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
