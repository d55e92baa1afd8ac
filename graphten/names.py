"""Defaults that both Python and the command line show. Importing this loads nothing heavy."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "pretrained"
DEFAULT_SIZE = 224
DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"
DEFAULT_MODEL = "convnext_tiny.fmd"
METHODS = ("graphten", "linear")
