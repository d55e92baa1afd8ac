"""The linear classifier that both model families end in."""

from texcore.linear.classifier import Block, column_scales, cross_validate, fit_classifier

__all__ = ["Block", "column_scales", "cross_validate", "fit_classifier"]
