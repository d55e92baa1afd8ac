"""Small grey versions of photos, by which copies are found."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from texcore.errors import PhotoError
from texcore.messages import track
from texcore.parallel import read_ahead
from texcore.photos.depth import Depth
from texcore.photos.masks import Masked, read_masked
from texcore.photos.sources import Photo

SIDE = 64


def thumbnail(image: Image.Image) -> Tensor:
    """uint8 (64, 64), of the whole photo."""
    small = image.convert("L").resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=3)
    return torch.from_numpy(np.array(small))


def blank_thumbnails(count: int) -> Tensor:
    return torch.zeros(count, SIDE, SIDE, dtype=torch.uint8)


def read_thumbnails(
    photos: Sequence[Photo | Masked], depth: Depth, progress: bool
) -> tuple[Tensor, list[PhotoError]]:
    """(N, 64, 64), blank where a photo cannot be read, and the errors of those."""
    thumbnails, errors = blank_thumbnails(len(photos)), []
    results = read_ahead(lambda photo: thumbnail(read_masked(photo, depth, 2 * SIDE)[0]), photos)
    for index, (_, result) in enumerate(
        track(results, "Checking photos", len(photos), show=progress)
    ):
        if isinstance(result, PhotoError):
            errors.append(result)
        else:
            thumbnails[index] = result
    return thumbnails, errors
