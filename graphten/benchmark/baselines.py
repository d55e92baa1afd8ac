"""The texton paper's baselines: rotation-invariant uniform patterns of 8 points at radius 1."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from texcore.checkpoints.config import Config
from texcore.errors import InputError
from texcore.model import PhotoClassifier
from texton.classifier import Counts
from texton.heads import HistogramHead

POINTS = 8
CODES = POINTS + 2
LTP_THRESHOLD = 5

Plane = NDArray[Any]


def ulbp(grey: Plane, radius: int = 1) -> Plane:
    """Uniform local binary patterns (Ojala et al. 2002), from scikit-image."""
    try:
        from skimage.feature import local_binary_pattern
    except ImportError:
        raise InputError("ulbp needs scikit-image: pip install scikit-image") from None
    points = POINTS * radius
    codes = local_binary_pattern(grey, points, radius, "uniform")[radius:-radius, radius:-radius]
    return np.bincount(codes.astype(int).ravel(), minlength=points + 2)


def ltp(grey: Plane) -> Plane:
    """Local ternary patterns (Tan and Triggs 2010): the upper and the lower histogram."""
    steps = _differences(grey)
    halves = [_codes(sign * steps >= LTP_THRESHOLD) for sign in (1, -1)]
    return np.concatenate([np.bincount(codes.ravel(), minlength=CODES) for codes in halves])


def clbp(grey: Plane) -> Plane:
    """Completed LBP (Guo et al. 2010): the joint histogram of sign, magnitude and centre."""
    steps = _differences(grey)
    sizes = np.abs(steps)
    bright = grey[1:-1, 1:-1] >= grey.mean()
    joint = (_codes(steps >= 0) * CODES + _codes(sizes >= sizes.mean())) * 2 + bright
    return np.bincount(joint.ravel(), minlength=2 * CODES**2)


def _differences(grey: Plane) -> Plane:
    """Each point of the ring less its centre, (8, H - 2, W - 2)."""
    plane = grey.astype(np.float64)
    angles = [2 * math.pi * point / POINTS for point in range(POINTS)]
    ring = [ndimage.shift(plane, (math.sin(a), -math.cos(a)), order=1) for a in angles]
    return np.round(np.stack(ring) - plane, 6)[:, 1:-1, 1:-1]


def _codes(bits: Plane) -> Plane:
    changes = (bits != np.roll(bits, 1, 0)).sum(0)
    return np.where(changes <= 2, bits.sum(0), POINTS + 1)


BASELINES: dict[str, Callable[[Plane], Plane]] = {"ulbp": ulbp, "ltp": ltp, "clbp": clbp}


class BaselineClassifier(PhotoClassifier):
    """A baseline's histogram in the place of a texton descriptor."""

    def __init__(self, classes: Sequence[str], method: str) -> None:
        self.method = method
        size = len(self._histogram(np.zeros((4, 4), np.uint8)))
        super().__init__(
            Config(family=method, classes=tuple(classes)), Counts(), HistogramHead(size)
        )

    def encode(self, image: Image.Image, mask: Image.Image | None) -> Tensor:
        return self._histogram(np.array(image.convert("L")))

    def _histogram(self, grey: Plane) -> Tensor:
        return torch.from_numpy(BASELINES[self.method](grey)).float()
