"""What a run adds to the trainer: the best state, a checkpoint to resume from, and progress."""

import sys
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from tqdm import tqdm

from graphten.training.curves import write_curves
from texcore.outputs import new_file


class KeepBest(Checkpoint):
    """Keeps the state of the lowest validation loss, stops early, and saves after each epoch.

    Epoch 0 is the starting state. As a ``Checkpoint``, it runs after the module has logged.
    """

    def __init__(self, patience: int | None, seed: int, folder: Path, checkpoint: Path) -> None:
        self.patience, self.seed, self.folder, self.checkpoint = patience, seed, folder, checkpoint
        self.history: list[dict[str, float]] = []
        self.best_epoch = 0
        self.best_state: dict[str, torch.Tensor] = {}

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("history", "best_epoch", "best_state")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    @property
    def out_of_patience(self) -> bool:
        return self.patience is not None and len(self.history) > self.best_epoch + self.patience

    def record(self, module: LightningModule, figures: dict[str, Any]) -> None:
        row = {key: float(value) for key, value in figures.items() if "photos" not in key}
        self.history.append({"epoch": len(self.history), **row})
        if not self.best_state or row["val_loss"] < self.history[self.best_epoch]["val_loss"]:
            self.best_epoch = len(self.history) - 1
            frozen = {name for name, p in module.named_parameters() if not p.requires_grad}
            state = module.state_dict().items()
            self.best_state = {k: v.to("cpu", copy=True) for k, v in state if k not in frozen}

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)) % 2**63)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        self.record(pl_module, {**trainer.callback_metrics, "next_learning_rate": rate})
        trainer.should_stop = self.out_of_patience
        if trainer.is_global_zero:
            with new_file(self.checkpoint, overwrite=True) as staged:
                trainer.save_checkpoint(staged)
            write_curves(self.history, self.folder)
        else:
            trainer.save_checkpoint(self.checkpoint)  # writes nothing, but all must call it


class Progress(Callback):
    """One bar over all epochs, on standard error. Its time left assumes no early stop."""

    def __init__(self, keeper: KeepBest) -> None:
        self.keeper = keeper
        self.bar: Any = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        batches = int(trainer.num_training_batches)
        self.bar = tqdm(
            desc="Training",
            total=batches * (trainer.max_epochs or 0),
            initial=batches * (len(self.keeper.history) - 1),
            unit="batch",
            smoothing=0,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            disable=not trainer.is_global_zero,
        )

    def on_train_batch_end(self, *args: Any) -> None:
        self.bar.update()

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        last = self.keeper.history[-1]
        self.bar.set_postfix_str(
            f"after epoch {last['epoch']}: validation loss {last['val_loss']:.3f}, "
            f"{last['val_balanced_accuracy']:.1%} right",
            refresh=False,
        )

    def on_train_end(self, *args: Any) -> None:
        self.bar.close()

    def on_exception(self, *args: Any) -> None:
        if self.bar is not None:
            self.bar.close()
