"""A finished run's scores, kept in its folder under the run's content and the scoring code."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from macso.errors import UserError
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.metrics import METRICS
from macso.evaluation.predictions import Predictions
from macso.files import atomic, digest, load_arrays, read_json, whole, write_json
from macso.runs import identity, store
from macso.runs.run import Run

Scored = dict[str, Any]  # `rows` of scores, and what else was found in making them


def arrays(folder: Path) -> dict[str, Any]:
    path = folder / store.PREDICTIONS
    try:
        return load_arrays(path)
    except UserError as error:
        raise UserError(f"{path} {error}. Delete it, and the run is trained anew.") from None


def _split(stored: dict[str, Any], split: str) -> Predictions:
    return Predictions.of_logits(stored[f"{split}_logits"], stored[f"{split}_labels"])


def save(path: Path, scored: Scored) -> None:
    """The resampled scores are a hundred times the rest, so they lie in a binary file beside it."""
    rows = [{key: x for key, x in row.items() if key != "resampled"} for row in scored["rows"]]
    resampled = [list(row["resampled"].values()) for row in scored["rows"] if "resampled" in row]
    beside = path.with_suffix(".npz")
    with atomic(beside) as stream:
        np.savez(stream, resampled=np.array(resampled, np.float32))
    write_json(path, scored | {"rows": rows, "files": {beside.name: beside.stat().st_size}})


def is_saved(path: Path) -> bool:
    found = read_json(path)
    return bool(found) and whole(path.parent, found["files"])


def load(path: Path) -> Scored:
    scored = dict(read_json(path))
    rows = [row for row in scored["rows"] if row["split"] != "val"]
    for row, values in zip(rows, load_arrays(path.with_suffix(".npz"))["resampled"], strict=True):
        row["resampled"] = dict(zip(METRICS, values, strict=True))
    return scored


def _code_of(*targets: str | None) -> dict[str, str]:
    return identity.changes(scores.__name__, *(t.partition(":")[0] for t in targets if t))


@cache
def scaled_nll_code() -> str:
    return digest(_code_of(CALIBRATORS["temperature"].target))


def scaled_val_nll(folder: Path) -> float:
    path = folder / f"scaled-{digest(scaled_nll_code(), store.content(folder))}.json"
    if (found := read_json(path)) is None:
        found = {"val_nll": scores.scaled_nll(_split(arrays(folder), "val"))}
        write_json(path, found)
    return float(found["val_nll"])


@dataclass(frozen=True)
class Scoring:
    """How a study scores its runs."""

    bins: int
    calibrators: tuple[str, ...]

    @cached_property
    def name(self) -> str:
        """Of these settings and the code that applies them."""
        targets = [t for m in METRICS.values() for t in (m.target, m.from_logits, m.resampled)]
        targets += [CALIBRATORS[name].target for name in self.calibrators]
        return digest(self.bins, list(METRICS), self.calibrators, targets, _code_of(*targets))

    @cached_property
    def shift_name(self) -> str:
        return digest(self.name, identity.changes("macso.training.shift"))

    def shift_path(self, run: Run, shifted: str, code: str | None = None) -> Path:
        """For the prepared set named ``shifted``, and the code that ran the run's network."""
        key = digest(self.shift_name, shifted, store.content(run.folder), code or run.code_name)
        return run.folder / f"shift-{key}.json"

    def shifted(self, run: Run, shifted: str) -> Path | None:
        """Where the scores are stored, if they are. A reused run's own code comes first."""
        own_code = run.folder.name.rpartition("-")[2]
        paths = self.shift_path(run, shifted, own_code), self.shift_path(run, shifted)
        return next(filter(is_saved, paths), None)

    def of(self, folder: Path) -> Scored:
        """The run's `scores.evaluate`, worked out now unless it is stored."""
        path = folder / f"evaluation-{digest(self.name, store.content(folder))}.json"
        if not is_saved(path):
            stored = arrays(folder)
            val, test = _split(stored, "val"), _split(stored, "test")
            save(path, scores.evaluate(val, test, self.calibrators, self.bins))
        return load(path)
