"""Collects the scores of an experiment's selected runs, and writes them to its folder.

The `evaluate` and `shift` jobs call this module, and so does `macso report` on an unfinished study.
"""

from dataclasses import replace
from pathlib import Path

from macso.data.source import Source
from macso.evaluation import stored
from macso.evaluation.cross_fitting import with_set_scores
from macso.evaluation.records import Evaluation, Scores
from macso.evaluation.stored import Scoring
from macso.migrations.groups import add_groups
from macso.migrations.shifted_scores import earlier_scores
from macso.runs import store
from macso.runs.run import Run
from macso.study.assessments import assessments_of, event_of
from macso.study.experiment import Experiment, Shift
from macso.study.selection import Selection
from macso.summary.experiment_files import ScoredRun, write_beyond_test, write_experiment


def _evaluation(folders: list[Path], source: Source, scoring: Scoring) -> Evaluation:
    """Return one seed's scores.

    If the rows form groups that are no longer known, the scores get no intervals. Intervals that
    ignored the groups would be too narrow. Conformal sets, whose halves hold whole groups, are then
    left out.
    """
    if source.grouped and not add_groups(folders[0], source):
        return scoring.of(*folders).without_intervals()
    _, test = stored.predictions(*folders)
    return with_set_scores(scoring.of(*folders), test, scoring.fitted(*folders), scoring.coverage)


def write_scores(
    selection: Selection, experiment: Experiment, scoring: Scoring, folder: Path
) -> None:
    """Write the scores of the selected runs that have finished."""
    runs, diverged = list[ScoredRun](), 0
    for seed, members in selection.by_seed.items():
        folders = [run.folder for run in members]
        records = [record for record in map(store.finished, folders) if record]
        if any(record.status == "diverged" for record in records):
            diverged += 1
        elif len(records) == len(members):
            evaluation = _evaluation(folders, experiment.source, scoring)
            # The first seed decides the event, since another seed may train on other rows.
            event = event_of(experiment, runs[0].data if runs else records[0].data)
            assessed = assessments_of(experiment, scoring, folders, event)
            runs.append(ScoredRun(seed, folders, records[0].data, evaluation, records[0], assessed))
    # A seed has no run if every setting diverged on the seeds that choose for it.
    search, without_run = selection.search, len(experiment.judged_seeds) - len(selection.by_seed)
    diverged += without_run if search.complete else min(search.diverged - diverged, without_run)
    reused = {*selection.reused, *(run.folder for run in selection.runs if run.stand_in)}
    write_experiment(folder, runs, search, diverged, len(reused))


def stored_shifted(
    runs: list[Run], shift: Shift, scoring: Scoring
) -> tuple[list[Scores], list[str]]:
    """Return one seed's stored scores on a shifted or OOD set, if any, and the set's notes."""
    path = scoring.shifted(runs, shift.source.folder.name)
    found = Evaluation.load(path) if path else earlier_scores(runs, shift.source, scoring)
    rows = found.scores
    if shift.name:
        rows = [replace(row, set_name=shift.name, severity=shift.severity) for row in rows]
    label = shift.name or shift.source.origins[0].format
    where = f"shifted set {label}" if shift.split == "shift" else f"OOD set {label}"
    where += f"/{shift.severity}" if shift.severity else ""
    return rows, [f"In the {where}: {note}" for note in found.notes]


def write_shifted(
    selection: Selection, experiment: Experiment, scoring: Scoring, folder: Path
) -> None:
    """Write the scores on the shifted and OOD sets, for each seed that is scored on all sets."""
    rows: dict[int, list[Scores]] = {}
    notes: list[str] = []
    for runs in selection.finished():
        by_set = [stored_shifted(runs, shift, scoring) for shift in experiment.shifts]
        if all(found for found, _ in by_set):
            rows[runs[0].spec.seed] = [row for found, _ in by_set for row in found]
            notes += [note for _, set_notes in by_set for note in set_notes]
    write_beyond_test(folder, rows, notes, experiment.averaged)
