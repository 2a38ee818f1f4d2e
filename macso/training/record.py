"""What a run says about itself. None of it feeds back into training."""

import platform
import resource
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

import macso
from macso.data.prepared import Prepared, Rows
from macso.runs import store
from macso.runs.record import Cost, DataSummary, RunRecord
from macso.runs.spec import RunSpec
from macso.system.files import write_json
from macso.training.device import Execution
from macso.training.history import History
from macso.training.loop import Trainer

THUMBNAIL = 128


def write_record(
    outcome: dict[str, Any],
    spec: RunSpec,
    trainer: Trainer,
    data: Prepared,
    history: History,
    execution: Execution,
) -> RunRecord:
    """With this the run is finished, so its other files must be written first."""
    folder = history.folder
    files = [folder / name for name in (store.WEIGHTS, store.PREDICTIONS, store.HISTORY)]
    libraries: dict[str, str] = {
        name: version(name) for name in ("torch", "numpy", "timm") if name in sys.modules
    }
    losses = trainer.objective.losses.modules()
    record = RunRecord(
        **outcome,
        ended=datetime.now(UTC).isoformat(),
        training=spec,
        warnings=[text for loss in losses for text in getattr(loss, "warned", ())],
        data=_describe_data(trainer, data),
        cost=_cost(trainer, history.rows, execution),
        versions={"macso": macso.__version__, "python": platform.python_version(), **libraries},
        files={path.name: path.stat().st_size for path in files if path.exists()},
    )
    write_json(folder / store.RECORD, {"format": store.FORMAT, **record.to_json()})
    if record.status == "diverged":
        print(f"{folder} diverged: {record.cause}", flush=True)
    return record


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()} CPU"


def examples(test: Rows, logits: np.ndarray) -> dict[str, Any]:
    """Thumbnails of the first two wrong and two right test images, for figures without the data."""
    if test.inputs.dtype != np.uint8:
        return {}
    right = logits.argmax(1) == test.labels
    rows = np.concatenate([np.flatnonzero(~right)[:2], np.flatnonzero(right)[:2]])
    step = -(-max(test.inputs.shape[1:3]) // THUMBNAIL)
    return {"example_rows": rows, "example_images": test.inputs[test.places[rows], ::step, ::step]}


def _describe_data(trainer: Trainer, data: Prepared) -> DataSummary:
    splits = {"train": trainer.train.rows, "val": trainer.val.rows, "test": trainer.test.rows}
    return DataSummary(
        name=data.folder.name,
        classes=data.classes,
        official=data.official,
        notes=data.notes,
        counts={
            name: np.bincount(rows.labels, minlength=len(data.classes)).tolist()
            for name, rows in splits.items()
        },
        also_in_train={
            name: int(np.isin(splits[name].hashes, splits["train"].hashes).sum())
            for name in ("val", "test")
        },
    )


def _cost(trainer: Trainer, history: list[dict[str, Any]], execution: Execution) -> Cost:
    unit = 1 if sys.platform == "darwin" else 1024
    on_gpu = trainer.device.type == "cuda"
    return Cost(
        device=describe(trainer.device),
        threads=torch.get_num_threads(),
        sharing=trainer.train.sharing if on_gpu else 1,
        **asdict(execution),
        epoch_seconds=median(row["seconds"] for row in history) if history else None,
        training_seconds=sum(row["seconds"] for row in history),
        memory_bytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
        gpu_memory_bytes=torch.cuda.max_memory_allocated() if on_gpu else None,
    )
