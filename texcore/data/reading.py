"""Open a data set, whichever way it is stored."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from texcore.data.dataset import Dataset
from texcore.data.folders import read_folders
from texcore.data.tables import read_table
from texcore.errors import DataError, listing
from texcore.messages import warn

Data: TypeAlias = str | os.PathLike[str] | Dataset
GROUPINGS = ("auto", "subfolders", "given")


def read_dataset(data: Data, masks: bool | None = None, groups: str = "auto") -> Dataset:
    """Read a folder of class folders, a folder of splits, or a CSV. No photo is decoded.

    Args:
        masks: Whether to keep the masks. By default a CSV's are kept, since someone listed
            them, and a folder's are not: data sets often come with masks that mark the answer.
        groups: ``"subfolders"`` makes each subfolder of a class a group. A CSV's groups are
            always kept. Unless this is ``"given"``, the caller goes on to search for copies.
    """
    if groups not in GROUPINGS:
        raise DataError(f"unknown groups {groups!r}; use one of {listing(GROUPINGS)}")
    if isinstance(data, Dataset):
        dataset, listed = data, True
    else:
        path = Path(data)
        if not path.exists():
            raise DataError(f"{path} does not exist; give a folder of class folders, or a CSV")
        listed = not path.is_dir()
        dataset = Dataset(read_table(path) if listed else read_folders(path))
        if not dataset:
            raise DataError(f"{path} holds no labelled photos; give each class a folder of its own")
        if groups == "subfolders" and (listed or not any(sample.group for sample in dataset)):
            raise DataError(
                f"{path} has no class folders with subfolders; in a CSV, use a group column"
            )
        if groups != "subfolders" and not listed:
            dataset = Dataset(replace(sample, group=None) for sample in dataset)
    if not any(sample.mask for sample in dataset):
        if masks:
            raise DataError("found no masks; add a mask column, or a mask folder beside image")
        return dataset
    if masks is None and not listed:
        warn("Not using the masks beside the photos; pass --masks (masks=True) to use them")
    if masks or (masks is None and listed):
        return dataset
    return Dataset(replace(sample, mask=None) for sample in dataset)
