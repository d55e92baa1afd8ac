"""Texton descriptors on tensors, and a classifier that needs no network.

After "Texture Classification Using Complete Texton Matrix" (2017).
"""

from texton.classifier import TextonClassifier, fit
from texton.colour import quantize_colors
from texton.counts import cctm, ctm
from texton.images import texton_image, texton_types
from texton.local import region_ctm, window_ctm
from texton.relatives import mth, mth_image, tcm, tcm_features, tcm_image
from texton.robust import robust_ctm

__all__ = [
    "TextonClassifier",
    "cctm",
    "ctm",
    "fit",
    "mth",
    "mth_image",
    "quantize_colors",
    "region_ctm",
    "robust_ctm",
    "tcm",
    "tcm_features",
    "tcm_image",
    "texton_image",
    "texton_types",
    "window_ctm",
]
