"""Writes `run.json`, which says how a run ended, what data it saw and what it cost.

Nothing here affects a run's numbers, so editing this file retrains nothing.
"""

import math
import platform
import resource
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

import macso
from macso.data.prepared import Array, Prepared, Rows
from macso.data.splits import validation_notes
from macso.runs import store
from macso.runs.folds import folds_of, splits_for
from macso.runs.record import Cost, DataSummary, RunRecord
from macso.runs.spec import RunSpec
from macso.system.files import write_json

THUMBNAIL_PIXELS = 128  # the longest side
# The packages whose versions a run records if it has imported them, by their modules' names.
LIBRARIES = {name: name for name in ("torch", "numpy", "timm", "transformers", "peft")}
LIBRARIES["sklearn"] = "scikit-learn"


class Outcome(NamedTuple):
    """How a training ended. The fields have the same meaning as in `RunRecord`."""

    status: Literal["finished", "diverged"]
    epoch: int | None = None
    val_nll: float | None = None
    cause: str | None = None


def write_record(
    outcome: Outcome, spec: RunSpec, data: Prepared, folder: Path, cost: Cost, warnings: list[str]
) -> RunRecord:
    """Write and return a run's record. This marks the run as finished, so call it last."""
    files = [folder / name for name in (store.WEIGHTS, store.PREDICTIONS, store.HISTORY)]
    versions = {"macso": macso.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for module, name in LIBRARIES.items() if module in sys.modules}
    record = RunRecord(
        **outcome._asdict(),
        ended=datetime.now(UTC).isoformat(),
        training=spec,
        warnings=list(dict.fromkeys(warnings)),
        data=_summarise_data(spec, data),
        cost=cost,
        versions=versions,
        files={path.name: path.stat().st_size for path in files if path.exists()},
    )
    write_json(folder / store.RECORD, {"format": store.FORMAT, **record.to_json()})
    if record.status == "diverged":
        print(f"{folder} diverged: {record.cause}", flush=True)
    return record


def name_of_cpu() -> str:
    """Return the model name of this machine's CPU."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()} CPU"


def peak_memory() -> int:
    """Return the most memory that this process has used, in bytes."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit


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


def _summarise_data(spec: RunSpec, data: Prepared) -> DataSummary:
    """Count each split's rows by class, and the held-out inputs that are training inputs too."""
    whole = splits_for(spec, data)
    counts = {
        name: np.bincount(rows.labels, minlength=len(data.classes)).tolist()
        for name, rows in whole._asdict().items()
    }
    first = folds_of(spec, data, whole)[0]
    also_in_train = {
        "val": int(np.isin(first.val.hashes, first.train.hashes).sum()),
        "test": int(np.isin(whole.test.hashes, whole.train.hashes).sum()),
    }
    name, rotates = data.folder.name, whole.train is whole.val
    notes = data.notes + validation_notes(data, spec.recipe.val_share, spec.recipe.imbalance)
    return DataSummary(data.classes, counts, notes, name, data.official, also_in_train, rotates)
