"""The one photo reader."""

from texcore.photos.depth import Depth, ValueRange
from texcore.photos.masks import Masked, path_of, read_masked
from texcore.photos.reading import read_photo, survey
from texcore.photos.sources import Photo, Photos, each_photo, find_photos

__all__ = [
    "Depth",
    "Masked",
    "Photo",
    "Photos",
    "ValueRange",
    "each_photo",
    "find_photos",
    "path_of",
    "read_masked",
    "read_photo",
    "survey",
]
