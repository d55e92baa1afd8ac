"""The linear classifier that both model families end in."""

from texcore.linear.classifier import (
    LinearClassifier,
    column_scales,
    cross_validate,
    fit_classifier,
)
from texcore.linear.search import Block

__all__ = ["Block", "LinearClassifier", "column_scales", "cross_validate", "fit_classifier"]
