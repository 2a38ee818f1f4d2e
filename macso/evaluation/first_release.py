"""Scores on shifted sets as macso 0.1.0 stored them, for runs whose data or weights are gone.

Those files were not keyed by their run's content, nor by today's code. So they are used only where
the scores beside them, on the clean splits, are still what today's code gives.
"""

from math import isclose
from pathlib import Path
from typing import Any

from macso.evaluation.calibrators import RAW
from macso.evaluation.scores import Row
from macso.evaluation.stored import Scoring
from macso.files import digest, read_json
from macso.runs import store

EVALUATION_CODE, SHIFT_CODE = "42ee3acdab46", "9e249d1b3ab1"


def _by_place(evaluation: dict[str, Any]) -> dict[tuple[str, str], dict[str, Any]]:
    return {(row["split"], row["calibrator"]): row["scores"] for row in evaluation["rows"]}


def _read(folder: Path, shifted: str, scoring: Scoring) -> tuple[Any, list[Row]]:
    """The clean scores by split and calibrator, and the shifted ones; none if of an earlier run."""
    name = digest(scoring.bins, sorted(scoring.calibrators), EVALUATION_CODE)
    evaluation = read_json(folder / f"evaluation-{name}.json")
    rows = read_json(folder / f"shift-{digest(name, shifted, SHIFT_CODE)}.json")
    if evaluation and rows:
        clean = _by_place(evaluation)
        if isclose(clean["val", RAW]["nll"], read_json(folder / store.RECORD)["val_nll"]):
            return clean, rows
    return None, []


def has_shifted(folder: Path, shifted: str, scoring: Scoring) -> bool:
    return bool(_read(folder, shifted, scoring)[1])


def shifted_rows(folder: Path, shifted: str, scoring: Scoring) -> list[Row]:
    """Without the metrics and calibrators that have changed since."""
    then, rows = _read(folder, shifted, scoring)
    if not rows:
        return []
    now = _by_place(scoring.of(folder))
    raw = now["val", RAW]
    metrics = [
        name
        for name, x in then["val", RAW].items()
        if name in raw and isclose(x, raw[name], abs_tol=1e-6)
    ]
    calibrators = [
        name
        for name in (RAW, *scoring.calibrators)
        # An optimiser's result differs a little between processors.
        if isclose(then["test", name]["nll"], now["test", name]["nll"], rel_tol=2e-3)
    ]
    return [
        row | {"scores": {name: row["scores"][name] for name in metrics}}
        for row in rows
        if row["calibrator"] in calibrators
    ]
