"""A whole training run: start, train, keep the best state, and resume if interrupted."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

import torch
from lightning import Trainer
from lightning.fabric.utilities.warnings import PossibleUserWarning

from graphten.model import PAPER, GraphTEN
from graphten.training.callbacks import KeepBest, Progress
from graphten.training.closed_form import fit, unfitted
from graphten.training.curves import write_curves
from graphten.training.datamodule import MaterialDataModule
from graphten.training.module import DivergedError, GraphTENModule
from graphten.training.recipes import RECIPES, STEP_BATCH, Recipe
from graphten.training.threshold import set_threshold
from graphten.training.workspace import Workspace
from texcore import distributed
from texcore.checkpoints.config import TrainingRecord
from texcore.data import Data
from texcore.errors import InputError
from texcore.evaluation import Evaluation, evaluate_dataset
from texcore.inference import Runner, RunOptions
from texcore.messages import is_main_process, tell, warn
from texcore.parallel import THREADS
from texcore.photos.fingerprints import fingerprints
from texcore.reports import Report, check_report, write_report
from texcore.runtime import Runtime

PRECISIONS: dict[torch.dtype, Any] = {
    torch.float32: "32-true",
    torch.bfloat16: "bf16-mixed",
    torch.float16: "16-mixed",
}


def train(
    data: Data,
    out: str | os.PathLike[str],
    *,
    recipe: str = "finetune",
    method: str = "graphten",
    network: dict[str, Any] | None = None,
    unfreeze: str | None = None,
    epochs: int | None = None,
    masks: bool | None = None,
    groups: str = "auto",
    report: Report = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
    **options: Unpack[RunOptions],
) -> GraphTEN:
    """Train under a named recipe, and save the model and its curves in ``out``.

    The same call after an interruption resumes from the last finished epoch.

    Args:
        recipe: ``"finetune"`` starts from a closed-form fit and stops early. ``"paper"`` trains
            :meth:`GraphTEN.paper` as the paper does.
        network: Keywords of :func:`fit` that shape the network, such as ``backbone``.
        unfreeze: ``"head"``, ``"last"`` or ``"all"``, in place of the recipe's.
        epochs: In place of the recipe's.
        report: An HTML file about the validation photos.

    Returns:
        The state with the lowest validation loss, which may be the starting one.
        ``model.config.training`` has its scores.
    """
    plan, network = _plan(recipe, method, unfreeze, epochs), network or {}
    space = Workspace(Path(out), overwrite)
    check_report(report, overwrite)
    device = options.get("device", "auto")
    if options.get("distributed"):
        distributed.join(device)
    runtime = Runtime.choose(device, options.get("precision", "auto"), options.get("batch_size"))
    photos = MaterialDataModule(
        data,
        batch_size=options.get("batch_size") or STEP_BATCH,
        val_fraction=plan.val_fraction,
        augment=plan.augment,
        masks=masks,
        groups=groups,
        value_range=options.get("value_range"),
        num_workers=0 if runtime.device.type == "cpu" else THREADS,
        seed=seed,
        progress=progress,
    )
    settings = [plan, method, network, seed, options.get("value_range"), _contents(photos)]
    space.identify([*settings, photos.batch_size])

    with torch.random.fork_rng(devices=[]):
        if space.resumes and space.start.exists():
            module = network.get("backbone")
            own = module if isinstance(module, torch.nn.Module) else None
            model = GraphTEN.from_pretrained(space.start, backbone=own)
        else:
            model = _start(photos, plan, method, network, seed, progress, options)
            space.claim()
            model.save_pretrained(space.start)
        before = _validate(model, photos, options)
        keeper = KeepBest(plan.patience, seed, space.folder, space.checkpoint)
        diverged = _run_trainer(model, photos, plan, keeper, runtime, progress)

    if keeper.best_epoch or not model.familiarity.is_set:
        set_threshold(model, photos.train_set, photos.val_set, **options)
    kept = _validate(model, photos, options, keep_answers=report is not None)
    record = TrainingRecord(
        recipe=recipe,
        epochs=len(keeper.history) - 1,
        kept_epoch=keeper.best_epoch,
        start=before.scores,
        kept=kept.scores,
        diverged=diverged,
    )
    model.configure(training=record)
    model.unreadable, model.copies = photos.unreadable, photos.copies
    model.save_pretrained(out, overwrite=True)
    write_report(report, overwrite, model, kept.answers, model.copies, model.unreadable)
    if is_main_process():
        write_curves(keeper.history, Path(out))
    space.clear()
    return model


def _plan(recipe: str, method: str, unfreeze: str | None, epochs: int | None) -> Recipe:
    if recipe not in RECIPES:
        raise InputError(f"unknown recipe {recipe!r}; use {' or '.join(RECIPES)}")
    plan = RECIPES[recipe]
    if epochs is not None and epochs < 1:
        raise InputError(f"epochs is {epochs}; it must be at least 1")
    unfreeze = unfreeze or plan.module["unfreeze"]
    if method == "linear" and unfreeze == "last":
        raise InputError("the linear method reads one stage only; unfreeze head or all")
    return plan._replace(epochs=epochs or plan.epochs, module=plan.module | {"unfreeze": unfreeze})


def _contents(photos: MaterialDataModule) -> list[object]:
    """What the run learns from, wherever the files lie."""
    return [
        [(s.label, bool(s.mask), f) for s, f in zip(part, fingerprints(part.paths), strict=True)]
        for part in (photos.train_set, photos.val_set)
    ]


def _start(
    photos: MaterialDataModule,
    plan: Recipe,
    method: str,
    network: dict[str, Any],
    seed: int,
    progress: bool,
    options: RunOptions,
) -> GraphTEN:
    if plan.closed_form_start:
        return fit(photos, method=method, seed=seed, progress=progress, **network, **options)
    torch.default_generator.manual_seed(seed)
    model = unfitted(photos.classes, method, **PAPER | network)
    model.remember(*photos.training_photos())
    return model


def _validate(
    model: GraphTEN, photos: MaterialDataModule, options: RunOptions, keep_answers: bool = False
) -> Evaluation:
    photos.keep_out_of_validation(model)
    return evaluate_dataset(Runner(model, **options), photos.val_set, False, keep_answers, False)


def _run_trainer(
    model: GraphTEN,
    photos: MaterialDataModule,
    plan: Recipe,
    keeper: KeepBest,
    runtime: Runtime,
    progress: bool,
) -> bool:
    """Leave ``model`` in its best state, on the CPU, and return whether the loss turned NaN."""
    start_record = model.config.fit
    module = GraphTENModule(model.to(memory_format=torch.channels_last), **plan.module)
    module.sets_threshold = False  # the last state may not be the one that is kept
    processes = distributed.world_size()
    devices, machines = distributed.launched() if processes > 1 else (1, 1)
    one_gpu = processes == 1 and runtime.device.index is not None
    diverged = False
    with _quiet_lightning():
        trainer = Trainer(
            accelerator=runtime.device.type,
            strategy="ddp" if processes > 1 else "auto",
            devices=[runtime.device.index] if one_gpu else devices,
            num_nodes=machines,
            precision=PRECISIONS[runtime.dtype],
            max_epochs=plan.epochs,
            accumulate_grad_batches=max(1, plan.batch_size // (photos.batch_size * processes)),
            callbacks=[keeper, Progress(keeper)] if progress else [keeper],
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        resumes = keeper.checkpoint.exists()
        if resumes:
            stored = torch.load(keeper.checkpoint, "cpu", weights_only=True)
            keeper.load_state_dict(stored["callbacks"][keeper.state_key])
            del stored
            tell(f"Resuming after epoch {len(keeper.history) - 1}", show=progress)
        else:
            keeper.record(module, dict(trainer.validate(module, photos, verbose=False)[0]))
        try:
            if not keeper.out_of_patience:
                trainer.fit(module, photos, ckpt_path=keeper.checkpoint if resumes else None)
        except DivergedError as error:
            warn(f"Stopped, as {error}. Keeping the state after epoch {keeper.best_epoch}")
            diverged = True

    module.cpu().load_state_dict(keeper.best_state, strict=False)
    model.configure(fit=None if keeper.best_epoch else start_record)
    model.requires_grad_(True).eval()
    return diverged


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips, and let Ctrl-C arrive as itself and not as an exit."""
    logs = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [log.level for log in logs]
    handler = signal.getsignal(signal.SIGINT)
    try:
        for log in logs:
            log.setLevel(logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=PossibleUserWarning):
            warnings.filterwarnings("ignore", module=r"lightning\.")
            yield
    except SystemExit as stop:
        warn("Training was interrupted; run the same command again to resume it")
        if isinstance(stop.__context__, KeyboardInterrupt):
            signal.signal(signal.SIGINT, handler)
            raise KeyboardInterrupt from None
        raise SystemExit(stop.code or 128 + signal.SIGTERM) from None
    finally:
        for log, level in zip(logs, levels, strict=True):
            log.setLevel(level)
