"""From any photo to an upright 8-bit grey or RGB image."""

import io
import math
import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from texcore.errors import InputError, PhotoError, first_line
from texcore.messages import track
from texcore.parallel import read_ahead
from texcore.photos.decoding import DEEP_MODES, Pixels, check_size, decode, is_deep, pixel_count
from texcore.photos.depth import Depth, Extent
from texcore.photos.sources import Photo


def read_photo(
    photo: Photo, depth: Depth | None = None, min_side: int | None = None
) -> Image.Image:
    """Read a file, PIL image, array or tensor as an image of mode ``L`` or ``RGB``.

    Args:
        photo: Arrays are (H, W) or (H, W, C); tensors are (H, W) or (C, H, W).
        depth: The range of deep photos. Without one it is taken from the photo.
        min_side: Lets a large JPEG decode faster, at a reduced size no smaller than this.

    Raises:
        PhotoError: With the cause.
    """
    with _blaming(photo):
        pixels = _pixels(photo, min_side)
        if isinstance(pixels, np.ndarray):
            pixels = _from_array(pixels, depth or Depth())
        return _flattened(pixels)


def survey(paths: Sequence[Path], progress: bool = False) -> tuple[Depth, list[PhotoError]]:
    """Decide a data set's value ranges, and find the files that cannot be opened.

    Only deep photos are decoded; of the others, the header is read.
    """

    def extent(path: Path) -> Extent | None:
        with _blaming(path):
            return Extent.of(_split_alpha(np.asarray(decode(path)))[0]) if is_deep(path) else None

    results = track(read_ahead(extent, paths), "Checking photos", len(paths), show=progress)
    found = [result for _, result in results]
    depth = Depth.covering(result for result in found if isinstance(result, Extent))
    return depth, [result for result in found if isinstance(result, PhotoError)]


def typical_side(paths: Sequence[Path]) -> int | None:
    """The side of a square as large as the median photo, judged from about 100 of them."""

    def pixels(path: Path) -> int:
        with _blaming(path):
            return pixel_count(path)

    results = read_ahead(pixels, paths[:: max(1, len(paths) // 100)])
    counts = [count for _, count in results if isinstance(count, int)]
    return round(math.sqrt(statistics.median(counts))) if counts else None


def photo_path(photo: Photo) -> str | None:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else None


@contextmanager
def _blaming(photo: Photo) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PhotoError(photo_path(photo), str(error)) from None
    except Exception as error:  # decoders raise anything at all on a damaged file
        reason = getattr(error, "strerror", None) or f"is damaged ({first_line(error)})"
        raise PhotoError(photo_path(photo), reason) from error


def _pixels(photo: Photo, min_side: int | None) -> Pixels:
    if isinstance(photo, str | os.PathLike):
        return decode(Path(photo), min_side)
    if isinstance(photo, Image.Image):
        check_size(*photo.size)
        upright = ImageOps.exif_transpose(photo)
        return np.asarray(upright) if upright.mode in DEEP_MODES else upright
    if isinstance(photo, torch.Tensor):
        tensor = photo.detach().cpu()
        array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
        return _channels_last(array, axes=(0, 2))
    if isinstance(photo, np.ndarray):
        return _channels_last(photo, axes=(2, 0))
    raise InputError(f"{type(photo).__name__} is not a photo; pass a path, image, array or tensor")


def _channels_last(array: NDArray[Any], axes: tuple[int, int]) -> NDArray[Any]:
    channel_axes = [axis for axis in axes if array.ndim == 3 and 1 <= array.shape[axis] <= 4]
    if array.dtype.kind not in "biuf" or not (array.ndim == 2 or channel_axes):
        raise InputError(
            f"a {array.dtype} array of shape {array.shape} is not a photo; "
            "pass numbers of shape (H, W), (H, W, C) or (C, H, W) with 1 to 4 channels"
        )
    if channel_axes:
        array = np.moveaxis(array, channel_axes[0], 2)
    check_size(*array.shape[:2])
    return array


def _split_alpha(pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    if pixels.ndim == 2:
        return pixels, None
    channels = pixels.shape[2]
    colour = pixels[..., :3] if channels > 2 else pixels[..., 0]
    return colour, pixels[..., -1] if channels in (2, 4) else None


def _from_array(pixels: NDArray[Any], depth: Depth) -> Image.Image:
    if pixels.dtype == np.bool_:
        pixels = pixels.astype(np.uint8) * 255
    colour, alpha = _split_alpha(pixels)
    deep = pixels.dtype != np.uint8
    image = Image.fromarray(depth.to_bytes(colour) if deep else colour)
    if alpha is not None:
        image.putalpha(Image.fromarray(Depth().to_bytes(alpha) if deep else alpha))
    return image


def _flattened(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:  # whatever colour lies under it, transparency shows white
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
        assert converted is not None
        return converted
    return image if image.mode in ("L", "RGB") else image.convert("RGB")
