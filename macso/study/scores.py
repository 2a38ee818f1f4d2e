"""An experiment's files of scores, from its selected runs."""

from pathlib import Path

from macso.data.identity import Source
from macso.evaluation import stored
from macso.evaluation.scores import Row
from macso.evaluation.stored import Scoring
from macso.migrations.groups import add_groups
from macso.migrations.shifted_scores import earlier_scores
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Shift
from macso.study.selection import Selection
from macso.summary.experiment_files import ScoredRun, write_beyond_test, write_experiment


def _with_passes(records: list[store.Record]) -> store.Record:
    """The first member's record, with the passes for a prediction."""
    return records[0] | {"cost": records[0]["cost"] | {"passes": len(records)}}


def _scores(folders: list[Path], source: Source, scoring: Scoring) -> stored.Scored:
    """Return one seed's scores. Intervals that ignore its groups would be too narrow to use."""
    if not source.grouped or add_groups(folders[0], source):
        return scoring.of(*folders)
    scored = scoring.of(*folders)
    return scored | {"rows": stored.without_intervals(scored["rows"])}


def write_scores(
    selection: Selection, seeds: int, source: Source, scoring: Scoring, folder: Path
) -> None:
    """Of the selected runs that have finished. ``seeds`` is how many are to be judged."""
    runs, diverged = [], 0
    for seed, members in selection.by_seed.items():
        folders = [run.folder for run in members]
        records = [record for record in map(store.finished, folders) if record]
        if any(record["status"] == "diverged" for record in records):
            diverged += 1
        elif len(records) == len(members):
            scored = _scores(folders, source, scoring)
            runs.append(ScoredRun(seed, folders, _with_passes(records), scored))
    # A seed has no run if every setting diverged on the seeds that choose for it.
    search, without = selection.search, seeds - len(selection.by_seed)
    diverged += without if search.complete else min(search.diverged - diverged, without)
    reused = {*selection.reused, *(run.folder for run in selection.runs if run.stand_in)}
    write_experiment(folder, runs, search, diverged, len(reused))


def stored_shifted(runs: list[Run], shift: Shift, scoring: Scoring) -> tuple[list[Row], list[str]]:
    """A seed's scores on a shifted or OOD set, if there are any, and the set's notes."""
    path = scoring.shifted(runs, shift.source.folder.name)
    found = stored.load(path) if path else earlier_scores(runs, shift.source, scoring)
    rows = [row | {"block": shift.block or row["block"]} for row in found["rows"]]
    label = (shift.block or shift.source.origins[0].format).removesuffix("/")
    kind = "OOD" if shift.ood else "shifted"
    return rows, [f"In the {kind} set {label}: {note}" for note in found["notes"]]


def write_shifted(
    selection: Selection,
    shifts: tuple[Shift, ...],
    averaged: tuple[str, ...],
    scoring: Scoring,
    folder: Path,
) -> None:
    """Of the seeds that are scored on all of the sets."""
    rows: dict[int, list[Row]] = {}
    notes: list[str] = []
    for runs in selection.finished():
        by_set = [stored_shifted(runs, shift, scoring) for shift in shifts]
        if all(found for found, _ in by_set):
            rows[runs[0].spec.seed] = [row for found, _ in by_set for row in found]
            notes += [note for _, noted in by_set for note in noted]
    write_beyond_test(folder, rows, notes, averaged)
