"""From an 8-bit image to the network's input."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from graphten.config import ImagePreprocessing


def to_tensor(image: Image.Image, mask: Image.Image | None, spec: ImagePreprocessing) -> Tensor:
    """(3, size, size), or (4, size, size) with the mask's share of each pixel last."""
    size = spec.size, spec.size
    image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    pixels = np.asarray(image.convert("RGB")).transpose(2, 0, 1).astype(np.float32, order="C")
    pixels -= 255 * np.array(spec.mean, np.float32)[:, None, None]
    pixels /= 255 * np.array(spec.std, np.float32)[:, None, None]
    if mask is not None:
        shares = np.asarray(mask.convert("F").resize(size, Image.Resampling.BOX)) / 255
        pixels = np.concatenate([pixels, shares[None]])
    return torch.from_numpy(pixels)
