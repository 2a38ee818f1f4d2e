"""Writes what the report reads of one experiment, be it of a study or of a user's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from macso import typed_json
from macso.evaluation.tidy import COLUMNS, RESAMPLED_COLUMNS, tidy, tidy_resampled
from macso.files import write_csv
from macso.report.outline import ExperimentSummary, RunSummary, Search


class ScoredRun(NamedTuple):
    seed: int
    folder: Path
    record: dict[str, Any]  # a run's; of a user's files, only `data` is known
    evaluation: dict[str, Any]


def write_experiment(
    folder: Path, runs: Sequence[ScoredRun], search: Search, diverged: int = 0, reused: int = 0
) -> None:
    scores: list[tuple] = []
    resampled: list[tuple] = []
    summaries = []
    for seed, place, record, evaluation in runs:
        rows = evaluation["rows"]
        scores += tidy(rows, seed, record["data"]["classes"])
        resampled += tidy_resampled(rows, seed)
        diagrams = {row["calibrator"]: row["reliability"] for row in rows if "reliability" in row}
        warnings = evaluation["warnings"] + record.get("warnings", [])
        summaries.append(RunSummary(seed, place, record, diagrams, warnings))
    write_csv(folder / "scores.csv", COLUMNS, scores)
    write_csv(folder / "resampled.csv", RESAMPLED_COLUMNS, resampled)
    typed_json.save(folder / "runs.json", ExperimentSummary(search, summaries, diverged, reused))
