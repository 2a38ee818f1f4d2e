"""What is logged after each epoch. None of it feeds back into training."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from macso import metrics
from macso.runs import store
from macso.system.files import write_json
from macso.training.loop import Trainer

PROBE_ROWS = 128
SECONDS_BETWEEN_LINES = 10


class History:
    """A row per epoch, in the run's folder and now and then on the terminal."""

    def __init__(self, folder: Path, rows: list[dict[str, Any]]) -> None:
        self.folder, self.rows, self.last_line = folder, rows, time.perf_counter()

    def add(self, trainer: Trainer, terms: list[float], logits: Tensor, seconds: float) -> None:
        row = _epoch_row(trainer, terms, logits) | {"seconds": seconds}
        self.rows.append(row)
        epochs, now = trainer.recipe.epochs, time.perf_counter()
        if trainer.epoch == epochs or now - self.last_line > SECONDS_BETWEEN_LINES:
            self.last_line, seed = now, trainer.spec.seed
            print(
                f"{self.folder.parent.name} seed {seed}: epoch {trainer.epoch}/{epochs}, "
                f"loss {row['loss']:.3f}, validation accuracy {row['val_accuracy']:.1%} and ECE "
                f"{row['val_ece']:.1%}, {seconds:.2g} s an epoch",
                flush=True,
            )

    def save(self) -> None:
        write_json(self.folder / store.HISTORY, self.rows)


def _epoch_row(trainer: Trainer, terms: list[float], logits: Tensor) -> dict[str, Any]:
    probs, labels = metrics.softmax(logits.cpu().numpy()), trainer.val.rows.labels
    names = ("accuracy", "nll", "ece", "sce")
    return {
        "epoch": trainer.epoch,
        **dict(zip(("loss", "penalty"), terms, strict=False)),
        **{f"val_{name}": getattr(metrics, name)(probs, labels) for name in names},
        **_probe(trainer),
    }


@torch.no_grad()
def _probe(trainer: Trainer) -> dict[str, list[float]]:
    """On one random training batch: each class's ECE beside its term of the penalty."""
    objective, data = trainer.objective.eval(), trainer.train
    if not (per_class := getattr(objective.losses[-1], "per_class", None)):
        return {}
    generator = torch.Generator().manual_seed(trainer.epoch)
    rows = torch.randperm(len(data), generator=generator)[
        : min(PROBE_ROWS, trainer.recipe.batch_size)
    ]
    indices = rows.to(trainer.device)
    logits, extras = objective.predictions(data.inputs(rows, indices), indices, None)
    terms = per_class(logits, data.labels[indices], **extras[-1])
    if len(terms) != logits.shape[1] or not logits.isfinite().all():
        return {}
    errors = metrics.classwise_ece(metrics.softmax(logits), data.labels[indices])
    return {
        "batch_ece": errors.round(6).tolist(),
        "batch_penalty": terms.double().round(decimals=6).tolist(),
    }
