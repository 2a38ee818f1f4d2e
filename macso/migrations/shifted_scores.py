"""Reads the scores on shifted sets that earlier releases stored.

They are needed for a run that cannot be scored again, because its data or its weights are gone.

Release 0.2.0 read shifted tables by other rules, and its bootstrap ignored groups of rows.

The file names of release 0.1.0 depend neither on the run's content nor on today's scoring code, so
those scores may be stale. They are used only if that release's scores on the clean splits still
match what today's code gives.
"""

from dataclasses import replace
from math import isclose
from pathlib import Path

from macso.data.source import TABLE_LAYOUT, Source
from macso.evaluation.calibrators import RAW
from macso.evaluation.records import Evaluation, Scores
from macso.evaluation.stored import Scoring
from macso.runs import store
from macso.runs.run import Run
from macso.system.files import digest, read_json

# Release 0.1.0 named its files by these hashes of its code, and by the study's calibrators.
EVALUATION_CODE, SHIFT_CODE = "42ee3acdab46", "9e249d1b3ab1"
POSSIBLE_CALIBRATORS = (("dirichlet", "temperature"), ("temperature",), ("dirichlet",), ())
Values = dict[tuple[str, str], dict[str, float]]  # each metric's value, by split and calibrator


def earlier_scores(runs: list[Run], shifted: Source, scoring: Scoring) -> Evaluation:
    """Return the scores that an earlier release stored for one seed's runs. There may be none."""
    name = shifted.folder.name.removesuffix(f"-{TABLE_LAYOUT}")
    if path := scoring.shifted(runs, name):
        has_groups = shifted.raw.clean and shifted.raw.clean.grouped
        return Evaluation.load(path).without_intervals() if has_groups else Evaluation.load(path)
    if len(runs) > 1:  # release 0.1.0 had no ensembles
        return Evaluation([])
    return Evaluation(_first_release_scores(runs[0].folder, name, scoring))


def _first_release_scores(folder: Path, shifted: str, scoring: Scoring) -> list[Scores]:
    """Return a run's scores on a shifted set from release 0.1.0, if they still hold."""
    for calibrators in POSSIBLE_CALIBRATORS:
        name = digest(scoring.bins, calibrators, EVALUATION_CODE)
        evaluation = read_json(folder / f"evaluation-{name}.json")
        rows = read_json(folder / f"shift-{digest(name, shifted, SHIFT_CODE)}.json")
        if evaluation and rows:
            then = _values([Scores.from_json(row, {}) for row in evaluation["rows"]])
            # Another NLL means that the files are left over from an earlier training of this run.
            if isclose(then["val", RAW]["nll"], store.record_of(folder).val_nll or 0):
                now = _values(scoring.of(folder).scores)
                return _still_valid([Scores.from_json(row, {}) for row in rows], then, now)
    return []


def _values(rows: list[Scores]) -> Values:
    return {(row.split, row.calibrator): row.values for row in rows}


def _still_valid(rows: list[Scores], then: Values, now: Values) -> list[Scores]:
    """Return the rows without the metrics and calibrators whose clean scores have changed."""
    old, new = then["val", RAW], now["val", RAW]
    metrics = [name for name in old if name in new and isclose(old[name], new[name], abs_tol=1e-6)]
    calibrators = [
        name
        for split, name in then.keys() & now.keys()
        # The tolerance is wide, because an optimiser's result differs between processors.
        if split == "test"
        and isclose(then[split, name]["nll"], now[split, name]["nll"], rel_tol=2e-3)
    ]
    return [
        replace(row, values={name: row.values[name] for name in metrics})
        for row in rows
        if row.calibrator in calibrators
    ]
