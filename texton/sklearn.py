"""Texton descriptors as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from torch import Tensor

from texcore.errors import InputError, PhotoError
from texcore.parallel import read_ahead
from texcore.photos import Depth, Photo, Photos, ValueRange, each_photo, read_photo
from texton.descriptors import check_method, describe, min_side
from texton.heads import root_frequencies, split_counts
from texton.planes import as_tensor, to_levels

SCALINGS = ("sqrt", "frequency", "count")


class TextonFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """One row of texton features for each photo. It learns nothing from the data.

    ``X`` is an array (N, H, W) or (N, H, W, 3), or a list of files, images or arrays.

    Args:
        method: As for :class:`TextonClassifier`. ``"texton"`` gives :func:`robust_ctm`.
        scaling: ``"sqrt"`` of the frequencies, ``"frequency"`` or ``"count"``. It does not
            apply to the statistics of ``"tcm"``.
        value_range: Black and white, required for arrays that are not 8-bit.
    """

    def __init__(
        self, method: str = "ctm", scaling: str = "sqrt", value_range: ValueRange | None = None
    ) -> None:
        self.method = method
        self.scaling = scaling
        self.value_range = value_range

    def fit(self, X: Photos, y: object = None) -> Self:
        self._check_parameters()
        return self

    def transform(self, X: Photos) -> NDArray[np.float32]:
        self._check_parameters()
        if isinstance(X, np.ndarray | Tensor) and X.ndim > 1:
            if X.ndim == 2:
                raise InputError(f"X has the shape {tuple(X.shape)}; reshape it to (N, H, W)")
            X = list(X)
        rows = []
        for _, row in read_ahead(self._features, each_photo(X)):
            if isinstance(row, PhotoError):
                raise row
            rows.append(row)
        if not rows:
            raise InputError("X holds no photos")
        return torch.stack(rows).numpy()

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        count = self.transform([Image.new("L", (2, 2))]).shape[1]
        return np.array([f"{self.method}{i}" for i in range(count)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _check_parameters(self) -> None:
        check_method(self.method)
        if self.scaling not in SCALINGS:
            raise InputError(f"unknown scaling {self.scaling!r}; use sqrt, frequency or count")

    def _features(self, photo: Photo) -> Tensor:
        if isinstance(photo, np.ndarray | Tensor):
            photo = to_levels(as_tensor(photo), self.value_range).cpu().numpy()
        depth = Depth.fixed(self.value_range) if self.value_range else Depth()
        counts = describe(read_photo(photo, depth, min_side(self.method)), None, self.method)
        if self.method == "texton":
            counts = split_counts(counts[None])[0].sum((0, 1))
        if self.scaling == "count" or self.method == "tcm":
            return counts.flatten()
        roots = root_frequencies(counts.flatten(1) if counts.ndim > 1 else counts).flatten()
        return roots if self.scaling == "sqrt" else roots.square()
