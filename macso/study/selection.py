"""Chooses a method's settings by mean validation NLL. Test data has no say."""

from dataclasses import dataclass
from statistics import fmean

from macso.runs import store
from macso.study.runs import Candidate, Cell, Run


@dataclass(frozen=True)
class Selection:
    winner: Candidate | None  # None if nothing has finished without diverging
    runs: list[Run]  # the winner's, one for every seed
    scores: list[tuple[Candidate, float]]  # of those that could win, best first
    seeds: int  # that the scores are a mean over
    diverged: int  # runs of the search
    complete: bool


def choose(cell: Cell) -> Selection:
    """Settings that diverged on more seeds than others did are out.

    An unfinished search is decided, for now, among the candidates that share a finished seed.
    """
    records = [[store.finished(run.folder) for run in runs] for runs in cell.search]
    seeds = range(cell.search_seeds)
    fullest = max(seeds, key=lambda seed: sum(bool(row[seed]) for row in records))
    pool = [(one, row) for one, row in zip(cell.candidates, records, strict=True) if row[fullest]]
    shared = [seed for seed in seeds if all(row[seed] for _, row in pool)]

    def usable(row: list[store.Record | None]) -> list[float]:
        return [r["val_nll"] for seed in shared if (r := row[seed]) and r["status"] == "finished"]

    most = max((len(usable(row)) for _, row in pool), default=0)
    scores = [(one, fmean(usable(row))) for one, row in pool if len(usable(row)) == most > 0]
    scores.sort(key=lambda pair: (pair[1], pair[0].settings))
    winner = scores[0][0] if scores else None
    return Selection(
        winner,
        [winner.run(seed) for seed in range(cell.seeds)] if winner else [],
        scores,
        most,
        sum(record["status"] == "diverged" for row in records for record in row if record),
        all(map(all, records)),
    )
