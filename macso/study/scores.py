"""An experiment's files of scores, from its selected runs."""

from pathlib import Path

from macso import typed_json
from macso.evaluation import first_release
from macso.evaluation.scores import Row
from macso.evaluation.stored import Scoring
from macso.evaluation.tidy import COLUMNS, tidy
from macso.files import write_csv, write_json
from macso.report.outline import ExperimentSummary, RunSummary
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Shift
from macso.study.selection import Selection


def write_scores(selection: Selection, seeds: int, scoring: Scoring, folder: Path) -> None:
    """scores.csv and runs.json, of the selected runs that have finished."""
    rows: list[tuple] = []
    runs, diverged = [], 0
    for run in selection.runs:
        record = store.finished(run.folder)
        if record and record["status"] == "finished":
            found, seed = scoring.of(run.folder), run.spec.seed
            rows += tidy(found["rows"], seed, record["data"]["classes"])
            warnings = found["warnings"] + record.get("warnings", [])
            runs.append(RunSummary(seed, run.folder, record, found["reliability"], warnings))
        elif record:
            diverged += 1
    if not selection.runs:  # no setting has got through the search
        diverged = seeds if selection.complete else min(selection.diverged, seeds)
    summary = ExperimentSummary(
        ranking=selection.ranking,
        edges=selection.edges,
        search_seeds=selection.seeds,
        search_diverged=selection.diverged,
        search_complete=selection.complete,
        runs=runs,
        diverged=diverged,
        reused=len({*selection.reused, *(run.folder for run in selection.runs if run.stand_in)}),
    )
    write_csv(folder / "scores.csv", COLUMNS, rows)
    typed_json.save(folder / "runs.json", summary)


def stored_shifted(run: Run, shift: Shift, scoring: Scoring) -> tuple[list[Row], list[str]]:
    """A run's scores on a shifted set, if there are any, and what was noted in reading the set."""
    name = shift.source.folder.name
    found = scoring.shifted(run, name) or {
        "rows": first_release.shifted_rows(run.folder, name, scoring),
        "notes": [],
    }
    rows = [row | {"block": shift.block or row["block"]} for row in found["rows"]]
    label = shift.block or shift.source.origins[0].format
    return rows, [f"In the shifted set {label}: {note}" for note in found["notes"]]


def write_shifted(
    selection: Selection, shifts: tuple[Shift, ...], scoring: Scoring, folder: Path
) -> None:
    """shift.csv and shift-notes.json, of the runs that are scored on all of the shifted sets."""
    rows: list[tuple] = []
    notes: list[str] = []
    for run in selection.finished_runs():
        by_set = [stored_shifted(run, shift, scoring) for shift in shifts]
        if all(found for found, _ in by_set):
            rows += tidy((row for found, _ in by_set for row in found), run.spec.seed)
            notes += [note for _, noted in by_set for note in noted]
    write_json(folder / "shift-notes.json", list(dict.fromkeys(notes)))
    write_csv(folder / "shift.csv", COLUMNS, rows)
