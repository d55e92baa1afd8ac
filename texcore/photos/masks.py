"""Masks, which say what part of a photo shows the material."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image
from torch import Tensor

from texcore.errors import InputError, PhotoError
from texcore.photos.depth import Depth
from texcore.photos.reading import photo_path, read_photo
from texcore.photos.sources import Photo, Photos, each_photo, find_photos

Masks: TypeAlias = Photo | Iterable[Photo | None] | None


@dataclass(frozen=True)
class Masked:
    """A photo with its mask. Without a mask, the whole photo counts."""

    photo: Photo
    mask: Photo | None


def with_masks(photos: Photos, masks: Masks) -> list[Masked]:
    """Pair photos and masks in order or, for a folder of masks, by name."""
    items = list(each_photo(photos))
    if isinstance(masks, str | os.PathLike) and os.path.isdir(masks):
        return _by_name(items, Path(masks))
    if isinstance(masks, np.ndarray | Tensor) and masks.ndim == 3 and len(masks) == len(items):
        masks = list(masks)
    found = list(each_photo(masks))  # type: ignore[arg-type]
    if len(found) != len(items):
        raise InputError(f"{len(items)} photos have {len(found)} masks; give one for each")
    return [Masked(photo, mask) for photo, mask in zip(items, found, strict=True)]


def _by_name(photos: list[Photo], folder: Path) -> list[Masked]:
    """A mask's path within ``folder`` is the end of its photo's, but for the suffix."""
    masks = {path.relative_to(folder).with_suffix("").parts: path for path in find_photos(folder)}
    paired = []
    for photo in photos:
        if (path := photo_path(photo)) is None:
            raise InputError("photos in memory have no names to match; give a list of masks")
        parts = Path(path).absolute().with_suffix("").parts
        endings = (parts[start:] for start in range(len(parts)))
        absent = folder / f"{parts[-1]}.png"  # fails when read, as that photo's own error
        paired.append(Masked(photo, next((masks[e] for e in endings if e in masks), absent)))
    return paired


def read_masked(
    item: Photo | Masked, depth: Depth, min_side: int | None = None
) -> tuple[Image.Image, Image.Image | None]:
    """The photo and, for a :class:`Masked` one, a mask of 0 and 255 at the same size."""
    if not isinstance(item, Masked):
        return read_photo(item, depth, min_side), None
    image = read_photo(item.photo, depth, min_side)
    if item.mask is None:
        return image, Image.new("L", image.size, 255)
    try:
        mask = _binary(item.mask)
        # The photo may have been decoded at a reduced size, so only the shapes can be compared.
        if abs(mask.height * image.width / mask.width - image.height) > 1 + image.height / 100:
            raise PhotoError(None, f"is {mask.width} × {mask.height}, not the photo's shape")
    except PhotoError as error:
        raise PhotoError(path_of(item), f"its mask {error}") from None
    return image, mask.resize(image.size, Image.Resampling.NEAREST)


def path_of(item: Photo | Masked) -> str | None:
    return photo_path(item.photo if isinstance(item, Masked) else item)


def _binary(mask: Photo) -> Image.Image:
    """Non-zero is inside, except for the dark noise of a JPEG or a soft edge."""
    values = np.asarray(read_photo(mask))
    values = values.max(2) if values.ndim == 3 else values
    inside = values > (values.max() // 2 if values.max() > 127 else 0)
    if not inside.any():
        raise PhotoError(photo_path(mask), "is empty")
    return Image.fromarray(inside).convert("L")
