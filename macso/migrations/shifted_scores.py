"""Scores on shifted sets as earlier releases stored them, for runs whose data or weights are gone.

Release 0.2.0 read shifted tables by other rules, and its bootstrap knew no groups. The files of
0.1.0 were not keyed by their run's content, nor by today's code, so they are used only where the
scores beside them, on the clean splits, are still what today's code gives.
"""

from dataclasses import replace
from math import isclose
from typing import Any

from macso.data.identity import TABLE_LAYOUT, Source
from macso.evaluation.calibrators import RAW
from macso.evaluation.records import Evaluation, Scores
from macso.evaluation.stored import Scoring
from macso.runs import store
from macso.runs.run import Run
from macso.system.files import digest, read_json

EVALUATION_CODE, SHIFT_CODE = "42ee3acdab46", "9e249d1b3ab1"
# Those that a study could have.
CALIBRATORS = (("dirichlet", "temperature"), ("temperature",), ("dirichlet",), ())


def _by_place(rows: list[Scores]) -> dict[tuple[str, str], dict[str, float]]:
    return {(row.split, row.calibrator): row.values for row in rows}


def _read(runs: list[Run], shifted: str, bins: int) -> tuple[Any, list[Scores]]:
    """The clean scores by split and calibrator, and the shifted ones; none if of an earlier run."""
    folder = runs[0].folder
    if len(runs) > 1:  # it had no ensembles
        return None, []
    for calibrators in CALIBRATORS:
        name = digest(bins, calibrators, EVALUATION_CODE)
        evaluation = read_json(folder / f"evaluation-{name}.json")
        rows = read_json(folder / f"shift-{digest(name, shifted, SHIFT_CODE)}.json")
        if evaluation and rows:
            clean = _by_place([Scores.from_json(row, {}) for row in evaluation["rows"]])
            if isclose(clean["val", RAW]["nll"], store.record_of(folder).val_nll or 0):
                return clean, [Scores.from_json(row, {}) for row in rows]
    return None, []


def earlier_scores(runs: list[Run], shifted: Source, scoring: Scoring) -> Evaluation:
    """Return one seed's `rows` of scores, which may be none, and the set's `notes`."""
    name = shifted.folder.name.removesuffix(f"-{TABLE_LAYOUT}")
    if not (path := scoring.shifted(runs, name)):
        return Evaluation(_first_release_rows(runs, name, scoring))
    found = Evaluation.load(path)
    if shifted.raw.clean and shifted.raw.clean.grouped:
        return found.without_intervals()
    return found


def _first_release_rows(runs: list[Run], shifted: str, scoring: Scoring) -> list[Scores]:
    """Leave out the metrics and calibrators that have changed since."""
    then, rows = _read(runs, shifted, scoring.bins)
    if not rows:
        return []
    now = _by_place(scoring.of(runs[0].folder).scores)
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
        if ("test", name) in then
        and isclose(then["test", name]["nll"], now["test", name]["nll"], rel_tol=2e-3)
    ]
    return [
        replace(row, values={name: row.values[name] for name in metrics})
        for row in rows
        if row.calibrator in calibrators
    ]
