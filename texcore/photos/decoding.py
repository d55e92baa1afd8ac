"""From a file to upright pixels.

Pillow decodes 8-bit files. It drops the low byte of 16-bit colour, which is nearly all of
a 12-bit camera's signal, so deep TIFF goes to tifffile and deep PNG to imagecodecs.
"""

import functools
import importlib.util
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from texcore.errors import InputError

MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "SUN", "PPM")
DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")
# Most are TIFF inside, and would decode as their thumbnail.
RAW_SUFFIXES = frozenset(".arw .cr2 .cr3 .dng .nef .nrw .orf .pef .raf .rw2 .srw".split())
PNG_BIT_DEPTH_OFFSET = 24

Pixels = Image.Image | NDArray[Any]
"""An 8-bit image, or a deep array of shape (H, W) or (H, W, C)."""


def decode(path: Path, min_side: int | None = None) -> Pixels:
    """Decode the first frame. A JPEG may be shrunk, to no less than ``min_side`` pixels."""
    with _opened(path) as (file, image):
        if image is None:
            return _deep_tiff(file)
        if _is_deep_png(file, image):
            import imagecodecs

            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            file.seek(0)
            return _upright(imagecodecs.png_decode(file.read()), orientation)
        if min_side:
            image.draft(None, (min_side, min_side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image) if image.mode in DEEP_MODES else image


def is_deep(path: Path) -> bool:
    """Read the header alone; raises as :func:`decode` does if that is at fault."""
    with _opened(path) as (file, image):
        return image is None or image.mode in DEEP_MODES or _is_deep_png(file, image)


def pixel_count(path: Path) -> int:
    """From the header alone."""
    with _opened(path) as (file, image):
        if image is not None:
            return image.width * image.height
        import tifffile

        with tifffile.TiffFile(file, offset=0) as tiff:
            return tiff.pages.first.imagewidth * tiff.pages.first.imagelength


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large()
    if not width * height:
        raise InputError("has no pixels")


def _too_large() -> InputError:
    return InputError(f"is over the limit of {MAX_PIXELS // 10**6} MP; shrink it or cut it up")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, Image.Image | None]]:
    """The file and its undecoded Pillow image, which is None for a deep TIFF."""
    if path.is_dir():
        raise InputError("is a folder with no photos in it")
    if path.suffix.lower() in RAW_SUFFIXES:
        raise InputError("is a camera raw file; export it as TIFF or JPEG")
    with path.open("rb") as file, _pillow_limit.raised():
        magic = file.read(12)
        if magic[:4] in TIFF_MAGIC and _is_deep_tiff(file):
            yield file, None
            return
        try:
            image = Image.open(file, formats=_formats())
            check_size(*image.size)
        except Image.DecompressionBombError:
            raise _too_large() from None
        except UnidentifiedImageError:
            if magic[4:] in HEIF_BRANDS and "HEIF" not in _formats():
                raise InputError("is HEIC, which needs: pip install pillow-heif") from None
            raise InputError("is not a photo in a known format" if magic else "is empty") from None
        yield file, image


@functools.cache
def _formats() -> tuple[str, ...]:
    if not importlib.util.find_spec("pillow_heif"):
        return FORMATS
    import pillow_heif

    pillow_heif.register_heif_opener()
    return (*FORMATS, "HEIF")


def _is_deep_png(file: BinaryIO, image: Image.Image) -> bool:
    if image.format != "PNG":
        return False
    file.seek(PNG_BIT_DEPTH_OFFSET)
    return file.read(1) == b"\x10"


def _is_deep_tiff(file: BinaryIO) -> bool:
    import tifffile

    with tifffile.TiffFile(file, offset=0) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        if page.samplesperpixel > 4 and page.photometric != tifffile.PHOTOMETRIC.SEPARATED:
            raise InputError(f"has {page.samplesperpixel} bands; save one or three of them")
        return page.bitspersample > 8 and page.photometric <= tifffile.PHOTOMETRIC.RGB


def _deep_tiff(file: BinaryIO) -> NDArray[Any]:
    import tifffile

    with tifffile.TiffFile(file, offset=0) as tiff:
        page = tiff.pages.first
        pixels = page.asarray()
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            pixels = (1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1) - pixels
        return _upright(pixels, page.tags.valueof("Orientation", 1))


def _upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


class _PillowLimit:
    """Pillow's own limit is global and refuses 200 MP phone photos: raise it while we read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._before: int | None = None

    @contextmanager
    def raised(self) -> Iterator[None]:
        with self._lock:
            if not self._readers:
                self._before = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = 4 * MAX_PIXELS  # check_size refuses, without a warning
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                if not self._readers:
                    Image.MAX_IMAGE_PIXELS = self._before


_pillow_limit = _PillowLimit()
