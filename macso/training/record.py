"""Writes `run.json`, which says how a run ended, what data it saw and what it cost.

Nothing here affects training, so editing this file retrains nothing.
"""

import math
import platform
import resource
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
import torch

import macso
from macso.data.prepared import Array, Prepared, Rows
from macso.runs import store
from macso.runs.record import Cost, DataSummary, RunRecord
from macso.system.files import write_json
from macso.training.device import Execution
from macso.training.history import History
from macso.training.loop import Trainer

THUMBNAIL_PIXELS = 128  # the longest side


class Outcome(NamedTuple):
    """How a training ended. The fields have the same meaning as in `RunRecord`."""

    status: Literal["finished", "diverged"]
    epoch: int | None = None
    val_nll: float | None = None
    cause: str | None = None


def write_record(
    outcome: Outcome, trainer: Trainer, data: Prepared, history: History, execution: Execution
) -> RunRecord:
    """Write and return a run's record. This marks the run as finished, so call it last."""
    folder, losses = history.folder, trainer.objective.losses.modules()
    files = [folder / name for name in (store.WEIGHTS, store.PREDICTIONS, store.HISTORY)]
    versions = {"macso": macso.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("torch", "numpy", "timm") if name in sys.modules}
    record = RunRecord(
        **outcome._asdict(),
        ended=datetime.now(UTC).isoformat(),
        training=trainer.spec,
        warnings=[text for loss in losses for text in getattr(loss, "warned", ())],
        data=_summarise_data(trainer, data),
        cost=_cost(trainer, [row["seconds"] for row in history.rows], execution),
        versions=versions,
        files={path.name: path.stat().st_size for path in files if path.exists()},
    )
    write_json(folder / store.RECORD, {"format": store.FORMAT, **record.to_json()})
    if record.status == "diverged":
        print(f"{folder} diverged: {record.cause}", flush=True)
    return record


def describe(device: torch.device) -> str:
    """Return the model name of a GPU, or of this machine's CPU."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()} CPU"


def example_images(test: Rows, logits: Array) -> dict[str, Array]:
    """Return thumbnails of the first two misclassified and the first two correct test images.

    They are stored with the predictions, so that a figure can show them when the data is gone.
    """
    if test.inputs.dtype != np.uint8:
        return {}
    correct = logits.argmax(1) == test.labels
    rows = np.concatenate([np.flatnonzero(~correct)[:2], np.flatnonzero(correct)[:2]])
    step = math.ceil(max(test.inputs.shape[1:3]) / THUMBNAIL_PIXELS)
    return {"example_rows": rows, "example_images": test.inputs[test.places[rows], ::step, ::step]}


def _summarise_data(trainer: Trainer, data: Prepared) -> DataSummary:
    """Count each split's rows by class, and the held-out inputs that are training inputs too."""
    splits = {"train": trainer.train.rows, "val": trainer.val.rows, "test": trainer.test.rows}
    counts, also_in_train = {}, {}
    for name, rows in splits.items():
        counts[name] = np.bincount(rows.labels, minlength=len(data.classes)).tolist()
        if name != "train":
            also_in_train[name] = int(np.isin(rows.hashes, splits["train"].hashes).sum())
    name = data.folder.name
    return DataSummary(data.classes, counts, data.notes, name, data.official, also_in_train)


def _cost(trainer: Trainer, epoch_seconds: list[float], execution: Execution) -> Cost:
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024  # the unit of `ru_maxrss`
    on_gpu = trainer.device.type == "cuda"
    return Cost(
        device=describe(trainer.device),
        threads=torch.get_num_threads(),
        sharing=trainer.train.sharing if on_gpu else 1,
        **asdict(execution),
        epoch_seconds=median(epoch_seconds) if epoch_seconds else None,
        training_seconds=sum(epoch_seconds),
        memory_bytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit,
        gpu_memory_bytes=torch.cuda.max_memory_allocated() if on_gpu else None,
    )
