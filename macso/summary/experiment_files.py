"""Writes what the report reads of one experiment, be it of a study or of a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from macso.evaluation.scores import Row
from macso.evaluation.tidy import COLUMNS, RESAMPLED_COLUMNS, corruption_of, tidy, tidy_resampled
from macso.summary.outline import ExperimentSummary, RunSummary, Search
from macso.system import typed_json
from macso.system.files import write_csv, write_json


class ScoredRun(NamedTuple):
    seed: int
    folders: list[Path]  # of the run, or of an ensemble's members
    record: dict[str, Any]  # a run's; of a user's files, only `data` is known
    evaluation: dict[str, Any]


def write_experiment(
    folder: Path, runs: Sequence[ScoredRun], search: Search, diverged: int = 0, reused: int = 0
) -> None:
    scores: list[tuple] = []
    resampled: list[tuple] = []
    summaries = []
    for seed, folders, record, evaluation in runs:
        rows = evaluation["rows"]
        scores += tidy(rows, seed, record["data"]["classes"])
        resampled += tidy_resampled(rows, seed)
        tested = [row for row in rows if row["split"] == "test"]
        diagrams = {row["calibrator"]: row["reliability"] for row in tested}
        risks = {row["calibrator"]: row["risks"] for row in tested}
        warnings = evaluation["warnings"] + record.get("warnings", [])
        groups = tested[0].get("groups")
        summaries.append(RunSummary(seed, folders, record, diagrams, risks, warnings, groups))
    write_csv(folder / "scores.csv", COLUMNS, scores)
    write_csv(folder / "resampled.csv", RESAMPLED_COLUMNS, resampled)
    typed_json.save(folder / "runs.json", ExperimentSummary(search, summaries, diverged, reused))


def write_beyond_test(
    folder: Path, by_seed: dict[int, list[Row]], notes: Sequence[str], averaged: Sequence[str] = ()
) -> None:
    """The scores on shifted and OOD sets. ``averaged`` are the corruptions that count, or all."""
    scores: list[tuple] = []
    resampled: list[tuple] = []
    for seed, rows in by_seed.items():
        scores += tidy(rows, seed)
        shifted = [row for row in rows if row["split"] == "shift"]
        kept = [row for row in shifted if not averaged or corruption_of(row) in averaged]
        if all("resampled" in row for row in kept):
            resampled += tidy_resampled(kept, seed)
        resampled += tidy_resampled([row for row in rows if row["split"] == "ood"], seed)
    write_json(folder / "shift-notes.json", list(dict.fromkeys(notes)))
    write_csv(folder / "shift-resampled.csv", RESAMPLED_COLUMNS, resampled)
    write_csv(folder / "shift.csv", COLUMNS, scores)
