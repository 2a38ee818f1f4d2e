"""Logs each epoch to `history.json` and to the terminal.

Nothing here affects training, so editing this file retrains nothing.
"""

import time
from pathlib import Path
from typing import NotRequired, TypedDict

import torch
from torch import Tensor

from macso import metrics
from macso.runs import store
from macso.system.files import write_json
from macso.training.loop import Trainer

SAMPLED_ROWS = 128
SECONDS_BETWEEN_LINES = 10


class EpochRow(TypedDict):
    """An epoch's row of the history, exactly as `history.json` and checkpoints store it.

    Attributes:
        epoch: counted from 1.
        fold: counted from 1, if the run has folds.
        loss: the mean of the task loss over the epoch's steps.
        penalty: the mean of the penalty before it is weighted, if the method has a penalty.
        batch_ece: the ECE of each class on one training batch.
        batch_penalty: each class's term of the penalty on that same batch. Only a penalty with a
            `per_class` method gives these last two.
    """

    epoch: int
    fold: NotRequired[int]
    loss: float
    penalty: NotRequired[float]
    val_accuracy: float
    val_nll: float
    val_ece: float
    val_sce: float
    seconds: float
    batch_ece: NotRequired[list[float]]
    batch_penalty: NotRequired[list[float]]


class History:
    """The rows of a run's finished epochs."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.last_printed = folder, time.perf_counter()
        self.rows: list[EpochRow] = []

    def add(self, trainer: Trainer, terms: list[float], val_logits: Tensor, seconds: float) -> None:
        """Add the row of the epoch that has just ended, and print it if a line is due."""
        probs, labels = metrics.softmax(val_logits.cpu().numpy()), trainer.val.rows.labels
        row = EpochRow(
            epoch=trainer.epoch,
            loss=terms[0],
            val_accuracy=metrics.accuracy(probs, labels),
            val_nll=metrics.nll(probs, labels),
            val_ece=metrics.ece(probs, labels),
            val_sce=metrics.sce(probs, labels),
            seconds=seconds,
        )
        if trainer.recipe.folds:
            row["fold"] = trainer.fold + 1
        if trainer.spec.penalty:
            row["penalty"] = terms[1]
        _add_per_class_values(row, trainer)
        self.rows.append(row)
        epochs, now = trainer.recipe.epochs, time.perf_counter()
        if trainer.is_done or now - self.last_printed > SECONDS_BETWEEN_LINES:
            self.last_printed, seed = now, trainer.spec.seed
            fold = f", fold {row['fold']}" if "fold" in row else ""
            print(
                f"{self.folder.parent.name} seed {seed}{fold}: epoch {trainer.epoch}/{epochs}, "
                f"loss {row['loss']:.3f}, validation accuracy {row['val_accuracy']:.1%} and ECE "
                f"{row['val_ece']:.1%}, {seconds:.2g} s an epoch",
                flush=True,
            )

    def save(self) -> None:
        write_json(self.folder / store.HISTORY, self.rows)


@torch.no_grad()
def _add_per_class_values(row: EpochRow, trainer: Trainer) -> None:
    """Add each class's ECE and its term of the penalty, measured on one random training batch."""
    objective, train = trainer.objective.eval(), trainer.train
    if not (per_class := getattr(objective.losses[-1], "per_class", None)):
        return
    order = torch.randperm(len(train), generator=torch.Generator().manual_seed(trainer.epoch))
    on_host = order[: min(SAMPLED_ROWS, trainer.recipe.batch_size)]
    indices = on_host.to(trainer.device)
    logits, extras = objective.predictions(train.inputs(on_host, indices), indices, None)
    terms = per_class(logits, train.labels[indices], **extras[-1])
    if len(terms) == logits.shape[1] and logits.isfinite().all():
        errors = metrics.classwise_ece(metrics.softmax(logits), train.labels[indices])
        row["batch_ece"] = errors.round(6).tolist()
        row["batch_penalty"] = terms.double().round(decimals=6).tolist()
