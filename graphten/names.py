"""Defaults that both Python and the command line show. Importing this loads nothing heavy."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "pretrained"
DEFAULT_SIZE = 224
QUALITIES = {"fast": (DEFAULT_SIZE,), "balanced": (336,), "best": (448, DEFAULT_SIZE)}
"""The sizes at which the backbone sees each photo."""
DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"
PAPER_BACKBONE = "resnet50.tv_in1k"
DEFAULT_MODEL = "convnext_tiny.fmd"
NETWORK_METHODS = ("graphten", "linear")
TEXTON_METHODS = ("texton", "ctm", "cctm4", "cctm8", "cctm16", "tcm", "mth")
BASELINE_METHODS = ("ulbp", "ltp", "clbp")
CLASSIFIERS = ("ridge", "liblinear", "libsvm", "naive-bayes")
RECIPES = ("finetune", "paper")
PUBLIC_DATA = ("fmd", "dtd", "minc2500", "kth-tips2b")
PROTOCOLS = (
    "fmd",
    "fmd-half",
    "dtd",
    "dtd72",
    "minc2500",
    "kth-tips2b",
    "kth-tips2b-3v1",
    "gtos",
    "gtos-mobile",
    "fabrics",
    "magnetic-tile",
    "brodatz",
    "uiuc-tiles",
    "outex-tc10",
    "outex-tc12",
)
