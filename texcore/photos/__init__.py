"""The one photo reader."""

from texcore.photos.depth import Depth, ValueRange
from texcore.photos.reading import photo_path, read_photo, survey
from texcore.photos.sources import Photo, Photos, each_photo, find_photos

__all__ = [
    "Depth",
    "Photo",
    "Photos",
    "ValueRange",
    "each_photo",
    "find_photos",
    "photo_path",
    "read_photo",
    "survey",
]
