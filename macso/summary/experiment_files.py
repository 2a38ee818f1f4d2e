"""Writes one experiment's scores and the summary of its runs into the experiment's folder.

Studies and `macso compare` both write these files. The stage `aggregate` then gathers them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from macso.evaluation.assessment import Assessments
from macso.evaluation.calibrators import RAW
from macso.evaluation.records import Evaluation, Scores
from macso.evaluation.tidy import COLUMNS, RESAMPLED_COLUMNS, tidy, tidy_resampled
from macso.runs.record import DataSummary, RunRecord
from macso.summary.outline import ExperimentSummary, RunSummary, Search
from macso.system import typed_json
from macso.system.files import write_csv, write_json


class ScoredRun(NamedTuple):
    """One seed of an experiment. Predictions that were trained elsewhere have no `record`."""

    seed: int
    folders: list[Path]  # the run's folder, or a folder for each member of an ensemble
    data: DataSummary
    evaluation: Evaluation
    record: RunRecord | None = None
    assessed: Assessments = Assessments()


def write_experiment(
    folder: Path, runs: Sequence[ScoredRun], search: Search, diverged: int = 0, reused: int = 0
) -> None:
    """Write the scores on the validation and test splits, and a summary of the runs."""
    scores: list[tuple] = []
    resampled: list[tuple] = []
    summaries = []
    for seed, folders, data, evaluation, record, assessed in runs:
        scores += tidy(evaluation.scores, seed, data.classes)
        resampled += tidy_resampled(evaluation.scores, seed)
        tested = evaluation.on("test")
        diagrams = {calibrator: row.reliability for calibrator, row in tested.items()}
        risks = {calibrator: row.risks for calibrator, row in tested.items()}
        warnings = evaluation.warnings + (record.warnings if record else [])
        summaries.append(
            RunSummary(
                seed=seed,
                folders=folders,
                data=replace(data, notes=data.notes + assessed.notes),
                record=record,
                reliability=diagrams,
                risks=risks,
                warnings=warnings,
                groups=tested[RAW].groups,
                assessments=assessed.two_class,
                subgroups=assessed.subgroups,
            )
        )
    write_csv(folder / "scores.csv", COLUMNS, scores)
    write_csv(folder / "resampled.csv", RESAMPLED_COLUMNS, resampled)
    typed_json.save(folder / "runs.json", ExperimentSummary(search, summaries, diverged, reused))


def write_beyond_test(
    folder: Path,
    by_seed: dict[int, list[Scores]],
    notes: Sequence[str],
    averaged: Sequence[str] = (),
) -> None:
    """Write the scores on the shifted and OOD sets, and the notes about those sets.

    ``averaged`` names the corruptions whose mean gets a verdict. If it is empty, all are averaged.
    """
    scores: list[tuple] = []
    resampled: list[tuple] = []
    for seed, rows in by_seed.items():
        scores += tidy(rows, seed)
        shifted = [row for row in rows if row.split == "shift"]
        kept = [row for row in shifted if not averaged or row.set_name in averaged]
        if all(row.resampled for row in kept):
            resampled += tidy_resampled(kept, seed)
        resampled += tidy_resampled([row for row in rows if row.split == "ood"], seed)
    write_json(folder / "shift-notes.json", list(dict.fromkeys(notes)))
    write_csv(folder / "shift-resampled.csv", RESAMPLED_COLUMNS, resampled)
    write_csv(folder / "shift.csv", COLUMNS, scores)
