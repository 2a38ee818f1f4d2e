"""One training, from its checkpoint or from the start, to a stored run."""

import platform
import resource
import sys
import time
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import safetensors.torch
import torch

import macso
from macso import metrics
from macso.data.prepared import Prepared, Rows
from macso.files import atomic, write_json
from macso.study import store
from macso.study.spec import Training
from macso.training import checkpoint
from macso.training.device import compile_step, describe
from macso.training.history import epoch_row
from macso.training.loop import Diverged, Trainer

SECONDS_BETWEEN_LINES = 10
THUMBNAIL = 128


def train(
    training: Training,
    data: Prepared,
    folder: Path,
    device: torch.device,
    weights: Path | None = None,
    compiled: bool = False,
) -> store.Record:
    # A replayed graph would silently freeze any Python state in a user's loss or network.
    compiled = compiled and all(part.built_in for part in training.parts)
    trainer = Trainer(training, data, device, weights, capturable=compiled)
    history = []
    if state := checkpoint.load(folder):
        trainer.load_state_dict(state["trainer"])
        history = state["history"]
        print(f"Resuming {folder} after epoch {trainer.epoch}", flush=True)
    if compiled:
        compile_step(trainer)
    try:
        _fit(trainer, history, folder)
        outcome = _store_best(trainer, folder)
    except Diverged as cause:
        outcome = {"status": "diverged", "cause": str(cause)}
        print(f"{folder} diverged: {cause}", flush=True)
    write_json(folder / store.HISTORY, history)
    files = [folder / name for name in (store.WEIGHTS, store.PREDICTIONS, store.HISTORY)]
    record = {
        "format": store.FORMAT,
        **outcome,
        "ended": datetime.now(UTC).isoformat(),
        "training": asdict(training),
        "data": _describe_data(trainer, data),
        "cost": _cost(trainer, history, compiled),
        "versions": {"macso": macso.__version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "numpy", "timm") if name in sys.modules},
        "files": {path.name: path.stat().st_size for path in files if path.exists()},
    }
    write_json(folder / store.RECORD, record)
    checkpoint.drop(folder)
    return record


def _fit(trainer: Trainer, history: list[dict[str, Any]], folder: Path) -> None:
    epochs, last_line = trainer.recipe.epochs, time.perf_counter()
    while trainer.epoch < epochs:
        start = time.perf_counter()
        terms, logits = trainer.run_epoch()
        seconds = time.perf_counter() - start
        history.append(row := epoch_row(trainer, terms, logits) | {"seconds": seconds})
        checkpoint.save(folder, {"trainer": trainer.state_dict(), "history": history})
        write_json(folder / store.HISTORY, history)
        if trainer.epoch == epochs or time.perf_counter() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.perf_counter()
            print(
                f"{folder.parent.name} seed {trainer.seed}: epoch {trainer.epoch}/{epochs}, "
                f"loss {row['loss']:.3f}, validation accuracy {row['val_accuracy']:.1%} and ECE "
                f"{row['val_ece']:.1%}, {seconds:.2g} s an epoch",
                flush=True,
            )


def _store_best(trainer: Trainer, folder: Path) -> dict[str, Any]:
    val, test = (logits.cpu().numpy() for logits in trainer.best_logits())
    weights = {name: t.cpu().contiguous().clone() for name, t in trainer.best["weights"].items()}
    with atomic(folder / store.WEIGHTS) as stream:
        stream.write(safetensors.torch.save(weights))
    with atomic(folder / store.PREDICTIONS) as stream:
        np.savez(
            stream,
            val_logits=val,
            val_labels=trainer.val.rows.labels,
            test_logits=test,
            test_labels=trainer.test.rows.labels,
            **_examples(trainer.test.rows, test),
        )
    val_nll = metrics.nll(metrics.softmax(val), trainer.val.rows.labels)
    return {"status": "finished", "epoch": trainer.best["epoch"], "val_nll": val_nll}


def _examples(test: Rows, logits: np.ndarray) -> dict[str, Any]:
    """Thumbnails of the first two wrong and two right test images, for figures without the data."""
    if test.inputs.dtype != np.uint8:
        return {}
    right = logits.argmax(1) == test.labels
    rows = np.concatenate([np.flatnonzero(~right)[:2], np.flatnonzero(right)[:2]])
    step = -(-max(test.inputs.shape[1:3]) // THUMBNAIL)
    return {"example_rows": rows, "example_images": test.inputs[test.places[rows], ::step, ::step]}


def _describe_data(trainer: Trainer, data: Prepared) -> dict[str, Any]:
    splits = {"train": trainer.train.rows, "val": trainer.val.rows, "test": trainer.test.rows}
    return {
        "name": data.folder.name,
        "classes": data.classes,
        "official": data.official,
        "notes": data.notes,
        "counts": {
            name: np.bincount(rows.labels, minlength=len(data.classes)).tolist()
            for name, rows in splits.items()
        },
        "also_in_train": {
            name: int(np.isin(splits[name].hashes, splits["train"].hashes).sum())
            for name in ("val", "test")
        },
    }


def _cost(trainer: Trainer, history: list[dict[str, Any]], compiled: bool) -> dict[str, Any]:
    unit = 1 if sys.platform == "darwin" else 1024
    on_gpu = trainer.device.type == "cuda"
    return {
        "device": describe(trainer.device),
        "threads": torch.get_num_threads(),
        "compiled": compiled,
        "epoch_seconds": median(row["seconds"] for row in history) if history else None,
        "memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
        "gpu_memory_bytes": torch.cuda.max_memory_allocated() if on_gpu else None,
    }
