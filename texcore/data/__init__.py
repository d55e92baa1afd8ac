"""The one data set reader, and splits that keep groups whole."""

from texcore.data.dataset import Dataset, Sample
from texcore.data.reading import Data, read_dataset
from texcore.data.splits import assign_folds

__all__ = ["Data", "Dataset", "Sample", "assign_folds", "read_dataset"]
