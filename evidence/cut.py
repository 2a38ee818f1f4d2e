"""Copies what docs/results.md cites from finished studies: `python evidence/cut.py FOLDER...`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from cited import COLUMNS, HERE, KEY, claims

from macso.evaluation.calibrators import SCALED
from macso.summary.results import Outcome, Results

WITHOUT_LEADERBOARD = {"evidence-ablations"}  # whose runs are those of another study


def _row(outcome: Outcome) -> dict[str, Any]:
    search = outcome.summary.search
    scores = {c.heading: outcome.mean(c.metric, c.split, c.calibrator) for c in COLUMNS}
    return {
        "dataset": outcome.entry.dataset,
        "method": outcome.entry.method,
        "selected": search.ranking[0][0],
        "at_edge": " ".join(search.edges),
        "settings": outcome.entry.candidates,
        "seeds": len(outcome.runs),
        "diverged": outcome.summary.diverged,
        "seconds": outcome.training_seconds,
        "floor": outcome.mean("ece_floor", "test", SCALED),
        **scores,
    }


def _cited(methods: list[str]) -> Iterator[tuple[str, ...]]:
    yield from claims()[KEY].itertuples(index=False, name=None)
    for method in methods:
        yield from (column.key(method) for column in COLUMNS)


def cut(study: Path, home: Path = HERE) -> None:
    results = Results(study)
    if results.summary.unfinished:
        sys.exit(f"{study} is unfinished")
    name, methods = results.outline.name, []
    (folder := home / name.removeprefix("evidence-")).mkdir(exist_ok=True)
    if name not in WITHOUT_LEADERBOARD:
        methods = results.outline.methods
        table = pd.DataFrame(map(_row, results.outcomes.values()))
        table.dropna(axis=1).to_csv(folder / "methods.csv", index=False, float_format="%.8g")
    rows = pd.read_csv(study / "comparisons.csv", dtype=str, keep_default_na=False)
    wanted = rows.set_index(KEY).index.isin(list(_cited(methods)))
    rows[wanted].to_csv(folder / "comparisons.csv", index=False)


if __name__ == "__main__":
    for given in sys.argv[1:]:
        cut(Path(given))
