"""Data sets laid out as folders."""

from collections.abc import Iterator
from pathlib import Path

from texcore.data.dataset import SPLIT_NAMES, Sample, Split, class_name
from texcore.errors import DataError, listing
from texcore.messages import warn
from texcore.photos.sources import contents, find_photos

IMAGE_FOLDERS = ("image", "images")
MASK_FOLDERS = ("mask", "masks")

Masks = dict[Path, Path]
"""From a photo's path without its suffix to its mask."""


def read_folders(root: Path) -> list[Sample]:
    """Read ``[split/]class/.../photo`` or ``class/split/.../photo``.

    A photo's group is the outermost subfolder of its class, if it is in one.
    """
    return list(_read_classes(root, None, {}))


def _read_classes(folder: Path, split: Split | None, masks: Masks) -> Iterator[Sample]:
    loose, children = contents(folder)
    children = _without_masks(children, masks)
    filled = [child for child in children if next(find_photos(child), None)]
    if loose and (filled or split):
        warn(f"Ignoring {len(loose)} photos directly in {folder}: they are in no class folder")

    splits = [child for child in filled if child.name.lower() in SPLIT_NAMES]
    if len(filled) == 1 and filled[0].name.lower() in IMAGE_FOLDERS:
        yield from _read_classes(filled[0], split, masks)
    elif splits and split is None:
        if others := [child.name for child in filled if child not in splits]:
            raise DataError(
                f"{folder} mixes split folders ({listing(s.name for s in splits)}) with others "
                f"({listing(others)}); move those into a split, or list the photos in a CSV"
            )
        for child in splits:
            yield from _read_classes(child, SPLIT_NAMES[child.name.lower()], masks)
    else:
        empty = [child.name for child in children if child not in filled]
        if empty and split in (None, "train"):
            raise DataError(
                f"no photos in {listing(empty)} under {folder}; add some or remove the folder"
            )
        for child in filled:
            yield from _read_class(child, class_name(child.name), split, None, masks, frozenset())


def _read_class(
    folder: Path,
    label: str,
    split: Split | None,
    group: str | None,
    masks: Masks,
    above: frozenset[Path],
) -> Iterator[Sample]:
    real = folder.resolve()
    photos, children = contents(folder)
    for path in photos:
        yield Sample(path, label, group, split or "train", masks.get(path.with_suffix("")))
    for child in _without_masks(children, masks):
        target = child.resolve()
        if target not in above and not real.is_relative_to(target):  # else a link to a parent
            inner = split or SPLIT_NAMES.get(child.name.lower())
            is_layout = inner != split or child.name.lower() in IMAGE_FOLDERS
            below = group or (None if is_layout else str(child))
            yield from _read_class(child, label, inner, below, masks, above | {real})


def _without_masks(folders: list[Path], masks: Masks) -> list[Path]:
    """If ``folders`` hold an image and mask pair, note the masks and drop their folder."""
    image = next((f for f in folders if f.name.lower() in IMAGE_FOLDERS), None)
    mask = next((f for f in folders if f.name.lower() in MASK_FOLDERS), None)
    if image is None or mask is None:
        return folders
    for path in find_photos(mask):
        masks[image / path.relative_to(mask).with_suffix("")] = path
    return [folder for folder in folders if folder != mask]
