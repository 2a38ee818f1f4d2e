"""An experiment's files of scores, from its selected runs."""

from pathlib import Path

from macso.evaluation import first_release, stored
from macso.evaluation.scores import Row
from macso.evaluation.stored import Scoring
from macso.evaluation.tidy import COLUMNS, RESAMPLED_COLUMNS, corruption_of, tidy, tidy_resampled
from macso.files import write_csv, write_json
from macso.report.inputs import ScoredRun, write_experiment
from macso.report.outline import Search
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Shift
from macso.study.selection import Selection


def write_scores(selection: Selection, seeds: int, scoring: Scoring, folder: Path) -> None:
    """Of the selected runs that have finished. ``seeds`` is how many are to be judged."""
    runs, diverged = [], 0
    for run in selection.runs:
        record = store.finished(run.folder)
        if record and record["status"] == "finished":
            runs.append(ScoredRun(run.spec.seed, run.folder, record, scoring.of(run.folder)))
        elif record:
            diverged += 1
    # A seed has no run if every setting diverged on the seeds that choose for it.
    without = seeds - len(selection.runs)
    diverged += without if selection.complete else min(selection.diverged - diverged, without)
    search = Search(
        ranking=selection.ranking,
        edges=selection.edges,
        seeds=selection.seeds,
        diverged=selection.diverged,
        complete=selection.complete,
        otherwise=selection.otherwise,
    )
    reused = {*selection.reused, *(run.folder for run in selection.runs if run.stand_in)}
    write_experiment(folder, runs, search, diverged, len(reused))


def stored_shifted(run: Run, shift: Shift, scoring: Scoring) -> tuple[list[Row], list[str]]:
    """A run's scores on a shifted set, if there are any, and what was noted in reading the set."""
    name = shift.source.folder.name
    if path := scoring.shifted(run, name):
        found = stored.load(path)
    else:
        found = {"rows": first_release.shifted_rows(run.folder, name, scoring), "notes": []}
    rows = [row | {"block": shift.block or row["block"]} for row in found["rows"]]
    label = shift.block or shift.source.origins[0].format
    return rows, [f"In the shifted set {label}: {note}" for note in found["notes"]]


def write_shifted(
    selection: Selection,
    shifts: tuple[Shift, ...],
    averaged: tuple[str, ...],
    scoring: Scoring,
    folder: Path,
) -> None:
    """Of the selected runs that are scored on all of the shifted sets."""
    scores: list[tuple] = []
    resampled: list[tuple] = []
    notes: list[str] = []
    for run in selection.finished_runs():
        by_set = [stored_shifted(run, shift, scoring) for shift in shifts]
        if not all(found for found, _ in by_set):
            continue
        rows = [row for found, _ in by_set for row in found]
        scores += tidy(rows, run.spec.seed)
        notes += [note for _, noted in by_set for note in noted]
        kept = [row for row in rows if not averaged or corruption_of(row) in averaged]
        if all("resampled" in row for row in kept):
            resampled += tidy_resampled(kept, run.spec.seed)
    write_json(folder / "shift-notes.json", list(dict.fromkeys(notes)))
    write_csv(folder / "shift-resampled.csv", RESAMPLED_COLUMNS, resampled)
    write_csv(folder / "shift.csv", COLUMNS, scores)
