"""Named training settings."""

from typing import Any, NamedTuple

STEP_BATCH = 16  # photos in memory at once; larger batches are accumulated


class Recipe(NamedTuple):
    """``patience`` is the epochs without a lower validation loss that end a run."""

    closed_form_start: bool
    epochs: int
    patience: int | None
    batch_size: int
    val_fraction: float
    augment: bool
    module: dict[str, Any]


RECIPES = {
    "finetune": Recipe(
        closed_form_start=True,
        epochs=20,
        patience=3,
        batch_size=16,
        val_fraction=0.2,
        augment=True,
        module={"unfreeze": "last", "plateau_patience": 1},
    ),
    "paper": Recipe(
        closed_form_start=False,
        epochs=50,
        patience=None,
        batch_size=64,
        val_fraction=0.1,
        augment=False,
        module={
            "unfreeze": "all",
            "optimizer": "sgd",
            "learning_rate": 0.004,
            "head_learning_rate": 0.004,
            "backbone_learning_rate": 0.004,
            "weight_decay": 0.001,
            "balanced": False,
            "update_batch_norm": True,
        },
    ),
}
