"""Defaults that both Python and the command line show. Importing this loads nothing heavy."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "pretrained"
DEFAULT_SIZE = 224
DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"
DEFAULT_MODEL = "convnext_tiny.fmd"
NETWORK_METHODS = ("graphten", "linear")
TEXTON_METHODS = ("texton", "ctm", "cctm4", "cctm8", "cctm16", "tcm", "mth")
BASELINE_METHODS = ("ulbp", "ltp", "clbp")
CLASSIFIERS = ("ridge", "liblinear", "libsvm", "naive-bayes")
PROTOCOLS = ("brodatz", "uiuc-tiles", "outex-tc10", "outex-tc12")
