"""Trains one run, from the start or from its checkpoint, and stores it in its folder."""

import math
import time
from pathlib import Path
from statistics import fmean

import safetensors.torch
import torch
from torch import Tensor

from macso.data.prepared import Prepared
from macso.runs import store
from macso.runs.description import Outcome
from macso.runs.logits import store_predictions
from macso.runs.record import RunRecord
from macso.runs.spec import RunSpec
from macso.system.files import write_bytes
from macso.training import checkpoint
from macso.training.device import Execution, build_trainer
from macso.training.history import History
from macso.training.loop import Diverged, KeptEpoch, Trainer
from macso.training.record import write_training_record

SECONDS_BETWEEN_CHECKPOINTS = 1  # A small network's epoch is quicker than saving it.


def train(
    spec: RunSpec,
    data: Prepared,
    folder: Path,
    device: torch.device,
    weights: Path | None = None,
    execution: Execution = Execution(),  # noqa: B008
) -> RunRecord:
    """Train a run to its end, store it, and return its record. Diverging is not an error.

    Args:
        folder: the run's folder. If it holds a checkpoint, training resumes from there.
        weights: the file of pretrained weights that the network starts from.
        execution: whether to compile the step, and which memory format to use.
    """
    execution, history = execution.allowed_for(spec), History(folder)
    kept, logits, warnings = [], [], []
    try:
        for fold in range(spec.recipe.networks):
            trainer = build_trainer(spec, data, device, weights, execution, fold)
            try:
                train_network(trainer, history)
            finally:
                warnings += trainer.objective.warnings
            kept.append(trainer.kept)
            logits.append([values.cpu().numpy() for values in trainer.kept_logits()])
        write_bytes(folder / store.WEIGHTS, safetensors.torch.save(_weights_of(kept, spec)))
        val_nll = store_predictions(spec, data, folder, *zip(*logits, strict=True))
        outcome = Outcome("finished", round(fmean(best["epoch"] for best in kept)), val_nll)
    except Diverged as cause:
        outcome = Outcome("diverged", cause=str(cause))
    history.save()
    record = write_training_record(outcome, trainer, data, history, execution, warnings)
    checkpoint.delete(folder)
    return record


def train_network(trainer: Trainer, history: History) -> None:
    """Train one network to its end, from its checkpoint if it has one.

    A finished fold leaves a checkpoint too. So the folds of a run can be trained at the same time
    by several processes, after which `train` only has to join them.
    """
    folder, first_row = history.folder, len(history.rows)
    if trainer.recipe.folds:
        folder = checkpoint.folder_of_fold(folder, trainer.fold)
    if state := checkpoint.load(folder):
        trainer.load_state_dict(state["trainer"])
        history.rows += state["history"]
        print(f"Resuming {folder} after epoch {trainer.epoch}", flush=True)
    last_saved = -math.inf
    while not trainer.is_done:
        start = time.perf_counter()
        terms, val_logits = trainer.run_epoch()
        history.add(trainer, terms, val_logits, time.perf_counter() - start)
        ends_a_fold = trainer.is_done and trainer.recipe.folds
        if ends_a_fold or time.perf_counter() - last_saved >= SECONDS_BETWEEN_CHECKPOINTS:
            rows = history.rows[first_row:]
            checkpoint.save(folder, {"trainer": trainer.state_dict(), "history": rows})
            history.save()
            last_saved = time.perf_counter()


def _weights_of(kept: list[KeptEpoch], spec: RunSpec) -> dict[str, Tensor]:
    """Return the weights to store. With folds, each name starts with the fold's number from 0."""
    return {
        f"{fold}.{name}" if spec.recipe.folds else name: tensor.cpu().contiguous().clone()
        for fold, best in enumerate(kept)
        for name, tensor in best["weights"].items()
    }
