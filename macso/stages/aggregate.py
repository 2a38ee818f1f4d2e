"""Gathers the experiments' scores into a study's two CSV files and its summary."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from macso.evaluation import tidy
from macso.report import outputs
from macso.summary.outline import Entry, ExperimentSummary, Outline, Summary
from macso.summary.results import NAMES, Results
from macso.system import typed_json
from macso.system.files import atomic, inert, read_json, write_csv
from macso.verdicts import comparisons

RUN_COLUMNS = (*NAMES, "seed", "member", "settings", "folder")


def _scores(entry: Entry) -> pd.DataFrame:
    """As text, so that every digit is passed on as it is."""
    parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in entry.score_files]
    rows = pd.concat(parts).sort_values("seed", key=lambda seeds: seeds.astype(int), kind="stable")
    names = dict(zip(NAMES, map(inert, entry.key), strict=True))
    return rows.assign(**names)[[*NAMES, *tidy.COLUMNS]]


def _summary(entry: Entry) -> ExperimentSummary:
    summary = typed_json.load(entry.folder / "runs.json", ExperimentSummary)
    notes = read_json(entry.folder / "shift-notes.json") if entry.beyond_test else []
    return replace(summary, shift_notes=tuple(notes))


def _runs(summary: Summary) -> Iterator[tuple]:
    for entry, found in zip(summary.outline.entries, summary.experiments, strict=True):
        usual = found.search.ranking[0][0] if found.search.ranking else ""
        for run in found.runs:
            settings = found.search.otherwise.get(run.seed, usual)
            for member, folder in enumerate(run.folders):
                yield *entry.key, run.seed, member, settings, str(folder)


def aggregate(outline: Outline, folder: Path, unfinished: bool = False) -> None:
    with atomic(folder / "metrics.csv") as stream:
        for place, entry in enumerate(outline.entries):
            _scores(entry).to_csv(stream, header=place == 0, index=False, lineterminator="\n")
    summary = Summary(
        outline,
        [_summary(entry) for entry in outline.entries],
        unfinished,
        files=outputs.all_files(outline),
        sizes={},
    )
    write_csv(folder / "runs.csv", RUN_COLUMNS, _runs(summary))
    rows = comparisons.compare(Results(folder, summary))
    write_csv(folder / "comparisons.csv", comparisons.COLUMNS, rows)
    behind = [
        path for entry in outline.entries for path in entry.score_files + entry.resample_files
    ]
    for path in (folder / "metrics.csv", folder / "comparisons.csv", *behind):
        summary.sizes[str(path)] = path.stat().st_size
    typed_json.save(folder / "summary.json", summary)
