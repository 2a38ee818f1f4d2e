"""Chooses a method's settings on validation data. Test data has no say."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from macso.evaluation.stored import scaled_val_nll
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Candidate, Experiment
from macso.summary.outline import Search

SELECTION = "selection.json"  # in an experiment's folder
RunResults = dict[
    str, dict[str, Any]
]  # by a run's folder: its content, status and validation scores


def results_of(runs: Iterable[Run], criteria: Collection[str]) -> RunResults:
    """Of those that have finished, well or by diverging. This is a training job's output."""
    found = {}
    for run in runs:
        if record := store.finished(run.folder):
            ending: dict[str, Any] = {"content": store.content(run.folder), "status": record.status}
            ending["nll"] = record.val_nll
            if "scaled-nll" in criteria:
                ending["scaled-nll"] = None if ending["nll"] is None else scaled_val_nll(run.folder)
            found[str(run.folder)] = ending
    return found


@dataclass(frozen=True)
class Selection:
    """What selection.json holds."""

    search: Search
    runs: list[Run]  # those that are reported: the members of each judged seed that has a winner
    reused: list[Path]  # the search's runs of other code

    @property
    def by_seed(self) -> dict[int, list[Run]]:
        return {seed: list(runs) for seed, runs in groupby(self.runs, lambda run: run.spec.seed)}

    def finished(self) -> list[list[Run]]:
        """By seed, where every member has finished without diverging."""
        ensembles = self.by_seed.values()
        return [
            runs for runs in ensembles if all(store.state(r.folder) == "finished" for r in runs)
        ]


class Standings(NamedTuple):
    scored: list[tuple[Candidate, float]]  # best first
    seeds: int

    @property
    def winner(self) -> Candidate | None:
        return self.scored[0][0] if self.scored else None


def _by_seed(runs: list[Run], run_results: RunResults, criterion: str) -> dict[int, Any]:
    """The validation scores of those that have ended; None if they diverged."""
    ended = [run for run in runs if str(run.folder) in run_results]
    return {run.spec.seed: run_results[str(run.folder)][criterion] for run in ended}


def _rank(experiment: Experiment, ended: list[dict[int, Any]], seeds: list[int]) -> Standings:
    """Settings that diverged on more of the seeds than others did are out.

    An unfinished search is decided, for now, among the candidates that share a finished seed.
    """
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
    return Standings(sorted(scored, key=lambda pair: (pair[1], pair[0].first.settings_name)), most)


def choose(experiment: Experiment, run_results: RunResults) -> Selection:
    """No seed is judged with settings that it helped to choose, or its luck would count twice.

    So a search seed reports the winner of the other search seeds, whose run exists already.
    """
    ended = [_by_seed(runs, run_results, experiment.select) for runs in experiment.search]
    search = list(range(experiment.search_seeds))
    ranking = _rank(experiment, ended, search)
    winner, runs, otherwise = ranking.winner, [], {}
    for seed in experiment.judged_seeds:
        others, chosen = [other for other in search if other != seed], winner
        if seed in search and others and len(experiment.candidates) > 1:
            chosen = _rank(experiment, ended, others).winner
        if chosen:
            runs += [chosen.run(seed, member) for member in range(experiment.members)]
        if chosen and chosen is not winner:
            otherwise[seed] = chosen.label
    if len(experiment.candidates) == 1 and experiment.compared_seeds:
        # Its score is shown beside those of searches, so it must be of the same seeds.
        shown = _rank(experiment, ended, search[: experiment.compared_seeds])
        ranking = shown if shown.winner else ranking
    found = Search(
        ranking=[(candidate.label, score) for candidate, score in ranking.scored],
        edges=winner.edges if winner else [],
        seeds=ranking.seeds,
        diverged=sum(value is None for row in ended for value in row.values()),
        complete=all(len(row) == len(search) for row in ended),
        otherwise=otherwise,
    )
    return Selection(found, runs, [run.stand_in for run in experiment.search_runs if run.stand_in])
