"""Chooses a method's settings by mean validation NLL. Test data has no say."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment

Endings = dict[str, dict[str, Any]]  # by a run's folder: its content, status and validation NLL


def endings_of(runs: Iterable[Run]) -> Endings:
    """Of those that have finished, well or by diverging. This is a training job's output."""
    found = {}
    for run in runs:
        if record := store.finished(run.folder):
            found[str(run.folder)] = {
                "content": store.content(run.folder),
                "status": record["status"],
                "val_nll": record.get("val_nll"),
            }
    return found


@dataclass(frozen=True)
class Selection:
    """What selection.json holds."""

    ranking: list[tuple[str, float]]  # the settings that could win and their scores, best first
    edges: list[str]  # the winner's settings that lie at the edge of their grid
    seeds: int  # that the scores are a mean over
    diverged: int  # runs of the search
    complete: bool
    runs: list[Run]  # the winner's, one for every seed; none if every run so far has diverged
    reused: list[Path]  # the search's runs of other code

    def finished_runs(self) -> list[Run]:
        return [run for run in self.runs if store.state(run.folder) == "finished"]


def _by_seed(runs: list[Run], endings: Endings) -> dict[int, Any]:
    """The validation NLL of those that have ended; None if they diverged."""
    ended = [run for run in runs if str(run.folder) in endings]
    return {run.spec.seed: endings[str(run.folder)]["val_nll"] for run in ended}


def choose(experiment: Experiment, endings: Endings) -> Selection:
    """Settings that diverged on more seeds than others did are out.

    An unfinished search is decided, for now, among the candidates that share a finished seed.
    """
    ended = [_by_seed(runs, endings) for runs in experiment.search]
    seeds = range(experiment.search_seeds)
    fullest = max(seeds, key=lambda seed: sum(seed in row for row in ended))
    rivals = [place for place, row in enumerate(ended) if fullest in row]
    shared = [seed for seed in seeds if all(seed in ended[place] for place in rivals)]
    usable = {
        place: [ended[place][seed] for seed in shared if ended[place][seed] is not None]
        for place in rivals
    }
    most = max(map(len, usable.values()), default=0)
    scored = [
        (experiment.candidates[place], fmean(values))
        for place, values in usable.items()
        if values and len(values) == most
    ]
    scored.sort(key=lambda pair: (pair[1], pair[0].first.settings_name))
    winner = scored[0][0] if scored else None
    return Selection(
        ranking=[(candidate.label, score) for candidate, score in scored],
        edges=winner.edges if winner else [],
        seeds=most,
        diverged=sum(value is None for row in ended for value in row.values()),
        complete=all(len(row) == len(seeds) for row in ended),
        runs=[winner.run(seed) for seed in range(experiment.seeds)] if winner else [],
        reused=[run.stand_in for run in experiment.search_runs if run.stand_in],
    )
