"""Open a data set, whichever way it is stored."""

import os
from pathlib import Path
from typing import TypeAlias

from texcore.data.dataset import Dataset
from texcore.data.folders import read_folders
from texcore.data.tables import read_table
from texcore.errors import DataError

Data: TypeAlias = str | os.PathLike[str] | Dataset


def read_dataset(data: Data) -> Dataset:
    """Read a folder of class folders, a folder of splits, or a CSV. No photo is decoded."""
    if isinstance(data, Dataset):
        return data
    path = Path(data)
    if not path.exists():
        raise DataError(f"{path} does not exist; give a folder of class folders, or a CSV")
    dataset = Dataset(read_folders(path) if path.is_dir() else read_table(path))
    if not dataset:
        raise DataError(f"{path} holds no labelled photos; put each class's in a folder of its own")
    return dataset
