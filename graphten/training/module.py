"""GraphTEN as a ``LightningModule``."""

from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torchmetrics import SumMetric
from torchmetrics.classification import MulticlassConfusionMatrix

from graphten.config import GraphTENConfig
from graphten.model import GraphTEN
from graphten.nn.precision import no_autocast
from graphten.training.datamodule import MaterialDataModule
from graphten.training.freezing import hold_batch_norm, set_trainable
from graphten.training.loading import PADDING
from graphten.training.threshold import set_threshold
from texcore.errors import InputError
from texcore.messages import warn
from texcore.photos import Depth

Batch = tuple[Tensor | list[Tensor], Tensor]


class DivergedError(FloatingPointError):
    """The loss is no longer finite. It is raised before a checkpoint can take that state."""


class _Metrics(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.confusion = MulticlassConfusionMatrix(classes, PADDING, validate_args=False)
        self.loss, self.weight = SumMetric("disable"), SumMetric("disable")

    def finish(self) -> dict[str, Tensor]:
        """The epoch's figures over all processes."""
        confusion = self.confusion.compute()
        figures = {
            "loss": self.loss.compute() / self.weight.compute(),
            "accuracy": confusion.trace() / confusion.sum(),
            "balanced_accuracy": (confusion.diagonal() / confusion.sum(1)).nanmean(),
            "photos": confusion.sum().float(),
        }
        for metric in (self.confusion, self.loss, self.weight):
            metric.reset()
        return figures


class GraphTENModule(LightningModule):
    """Trains ``model`` in place, under any ``Trainer``.

    Each epoch it logs ``loss``, ``accuracy``, ``balanced_accuracy`` and ``photos``, behind
    ``train_``, ``val_`` or ``test_``. If a :class:`MaterialDataModule` has other classes than
    the model, the model gets a new classifier. After training on one, the model's threshold for
    unfamiliar photos is set anew.

    Args:
        unfreeze: ``"head"``, ``"last"`` for the backbone's last stage too, or ``"all"``.
        optimizer: ``"adamw"``, or ``"sgd"`` with momentum 0.9.
        learning_rate: Of the classifier.
        head_learning_rate: Of the graphs and the codebook.
        plateau_patience: After this many epochs without a lower validation loss, the next
            such epoch divides the rates by 10.
        balanced: Whether every class weighs the same in the loss.
        update_batch_norm: Whether unfrozen batch norm layers update their statistics.
    """

    def __init__(
        self,
        model: GraphTEN | dict[str, Any],
        unfreeze: str = "head",
        *,
        optimizer: str = "adamw",
        learning_rate: float = 1e-3,
        head_learning_rate: float = 1e-4,
        backbone_learning_rate: float = 2e-5,
        weight_decay: float = 0.01,
        plateau_patience: int = 5,
        balanced: bool = True,
        update_batch_norm: bool = False,
    ) -> None:
        super().__init__()
        if optimizer not in ("adamw", "sgd"):
            raise InputError(f"unknown optimizer {optimizer!r}; use adamw or sgd")
        self.save_hyperparameters(ignore="model")
        if isinstance(model, dict):  # from load_from_checkpoint
            model = GraphTEN.from_config(GraphTENConfig.model_validate(model))
        self.model = model
        self.frozen_backbone = unfreeze == "head"
        set_trainable(model, unfreeze)
        self.sets_threshold = True
        self.class_weights: Tensor | None = None
        self._plateau: ReduceLROnPlateau | None = None
        self._resumed_plateau: dict[str, Any] | None = None
        self.train()

    def forward(self, inputs: Tensor | list[Tensor]) -> Tensor:
        """Logits, from photos or the backbone's outputs. As in ``predict``, the head is fp32."""
        stages = self.model.forward_features(inputs) if isinstance(inputs, Tensor) else inputs
        with no_autocast(stages[0]):
            return self.model.forward_head(stages)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.backbone.train(mode and not self.frozen_backbone)
        hold_batch_norm(self.model, self.hparams["update_batch_norm"])
        return self

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if isinstance(data, MaterialDataModule) and stage in ("fit", "validate"):
            self._take_on(data, learning=stage == "fit")
        count = len(self.model.classes)
        self.metrics = {name: _Metrics(count) for name in ("train", "val", "test")}
        self._registered = nn.ModuleList(self.metrics.values())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        parts = {
            "": self.model.classifier,
            "head_": self.model.head,
            "backbone_": self.model.backbone,
        }
        groups = [
            {"params": weights, "lr": self.hparams[f"{prefix}learning_rate"]}
            for prefix, part in parts.items()
            if (weights := [weight for weight in part.parameters() if weight.requires_grad])
        ]
        decay = self.hparams["weight_decay"]
        optimizer = (
            torch.optim.SGD(groups, momentum=0.9, weight_decay=decay)
            if self.hparams["optimizer"] == "sgd"
            else torch.optim.AdamW(groups, weight_decay=decay)
        )
        # Lightning steps its schedulers after it writes a checkpoint, so a resumed run would
        # miss a step. This one is stepped here, before.
        self._plateau = ReduceLROnPlateau(optimizer, patience=self.hparams["plateau_patience"])
        return optimizer

    def on_train_start(self) -> None:
        if self._plateau and self._resumed_plateau:
            self._plateau.load_state_dict(self._resumed_plateau)
        self._resumed_plateau = None
        self.model.configure(fit=None, training=None)  # those scores were of other weights
        self.model.familiarity.forget()

    def on_fit_start(self) -> None:
        self.train()  # the trainer would leave a loaded model in eval mode

    def on_fit_end(self) -> None:
        self.model.eval()
        data = getattr(self.trainer, "datamodule", None)
        if self.sets_threshold and isinstance(data, MaterialDataModule):
            device = self.trainer.strategy.root_device
            set_threshold(self.model, data.train_set, data.val_set, device=device)

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        loss = self._step("train", batch)
        self._stop_unless_finite(loss)
        return loss

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        self._step("val", batch)

    def test_step(self, batch: Batch, batch_index: int) -> None:
        self._step("test", batch)

    def on_train_epoch_end(self) -> None:
        self._log_epoch("train")

    def on_validation_epoch_end(self) -> None:
        loss = self._log_epoch("val")["loss"]
        if self._plateau and self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._stop_unless_finite(loss)
            self._plateau.step(float(loss))

    def on_test_epoch_end(self) -> None:
        self._log_epoch("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["hyper_parameters"] = {
            **self.hparams,
            "model": self.model.config.model_dump(mode="json"),
        }
        checkpoint["plateau"] = self._plateau and self._plateau.state_dict()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._resumed_plateau = checkpoint["plateau"] if self._trainer else None

    def _take_on(self, data: MaterialDataModule, learning: bool) -> None:
        data.keep_out_of_validation(self.model)
        if learning:
            if set(data.classes) != set(self.model.classes):
                warn(f"The model gets a new classifier, for {len(data.classes)} other classes")
                self.model.reset_classifier(data.classes)
            dataset, depth = data.training_photos()
            stored = self.model.config.preprocessing.depth
            self.model.remember(dataset, stored if depth == Depth() else depth)
        if self.hparams["balanced"] and set(data.classes) == set(self.model.classes):
            counts = data.train_set.targets(self.model.classes).bincount()
            self.class_weights = counts.float().mean() / counts

    def _step(self, name: str, batch: Batch) -> Tensor:
        inputs, targets = batch
        logits = self(inputs).float()
        counted = targets != PADDING
        weights = counted.float()
        if self.class_weights is not None:
            weights = weights * self.class_weights.to(logits)[targets]
        total = (
            cross_entropy(logits, targets, ignore_index=PADDING, reduction="none") * weights
        ).sum()
        metrics = self.metrics[name]
        metrics.confusion.update(logits.argmax(1), targets)
        metrics.loss.update(total.detach())
        metrics.weight.update(weights.sum())
        return total / len(targets)

    def _log_epoch(self, name: str) -> dict[str, Tensor]:
        figures = self.metrics[name].finish()
        for key, value in figures.items():
            shown = name == "val" and key in ("loss", "balanced_accuracy")
            self.log(f"{name}_{key}", value, prog_bar=shown, sync_dist=True)
        return figures

    def _stop_unless_finite(self, loss: Tensor) -> None:
        if not self.trainer.strategy.reduce_boolean_decision(bool(loss.isfinite())):
            raise DivergedError(
                f"the loss turned NaN in epoch {self.current_epoch + 1}; lower the learning rate"
            )
