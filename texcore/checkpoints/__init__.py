"""Checkpoints: a folder of ``config.json``, ``model.safetensors`` and ``README.md``."""
