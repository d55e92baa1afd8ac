"""The linear classifier that both model families end in."""

from texcore.linear.classifier import Block, cross_validate, fit_classifier

__all__ = ["Block", "cross_validate", "fit_classifier"]
