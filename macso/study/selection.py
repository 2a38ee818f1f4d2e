"""Chooses a method's hyperparameters on validation data. Test data has no say.

Each training job writes the results of its runs (`results_of`). The `select` job passes them to
`choose`, and stores the `Selection` that says which runs are reported.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, NotRequired, TypedDict

from macso.config.schema import Criterion
from macso.evaluation.stored import scaled_val_nll
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Candidate, Experiment
from macso.summary.outline import Search

SELECTION = "selection.json"  # in an experiment's folder

# What selection needs of a run that has ended. `content` is a hash of the run's record. The last
# two keys are validation scores, which are None if the run diverged.
RunResult = TypedDict(
    "RunResult",
    {"content": str, "status": str, "nll": float | None, "scaled-nll": NotRequired[float | None]},
)
RunResults = dict[str, RunResult]  # by the run's folder
SeedScores = dict[int, float | None]  # a candidate's validation score for each seed that has ended


def results_of(runs: Iterable[Run], criteria: Collection[str]) -> RunResults:
    """Return the status and validation scores of each run that has finished or diverged.

    A predictor's run counts only while its training's run does, whose result is included too.
    """
    results = {}
    for run in {run.folder: run for given in runs for run in (given.trained, given)}.values():
        has_weights = not run.prediction or str(run.trained.folder) in results
        if has_weights and (record := store.finished(run.folder)):
            nll = record.val_nll
            result = RunResult(content=store.content(run.folder), status=record.status, nll=nll)
            if "scaled-nll" in criteria:
                result["scaled-nll"] = None if nll is None else scaled_val_nll(run.folder)
            results[str(run.folder)] = result
    return results


@dataclass(frozen=True)
class Selection:
    """The outcome of an experiment's search, which selection.json holds.

    Attributes:
        runs: the runs that are reported, in the order of their seeds. A seed has a run for each
            ensemble member, or none if no candidate could win for it.
        reused: the folders of the search's runs that other code trained.
    """

    search: Search
    runs: list[Run]
    reused: list[Path]

    @property
    def by_seed(self) -> dict[int, list[Run]]:
        """Return the reported runs of each seed."""
        return {seed: list(runs) for seed, runs in groupby(self.runs, lambda run: run.spec.seed)}

    def finished(self) -> list[list[Run]]:
        """Return the runs of each seed whose members have all finished without diverging."""
        seeds = self.by_seed.values()
        return [runs for runs in seeds if all(store.state(r.folder) == "finished" for r in runs)]


class Ranking(NamedTuple):
    """The candidates that can win, best first, with their mean scores over ``seeds`` seeds."""

    scored: list[tuple[Candidate, float]]
    seeds: int

    @property
    def winner(self) -> Candidate | None:
        return self.scored[0][0] if self.scored else None


def _seed_scores(runs: list[Run], run_results: RunResults, criterion: Criterion) -> SeedScores:
    """Return the validation score of each run that has ended, or None if the run diverged."""
    ended = [run for run in runs if str(run.folder) in run_results]
    return {run.spec.seed: run_results[str(run.folder)][criterion] for run in ended}


def _rank(experiment: Experiment, scores: list[SeedScores], seeds: list[int]) -> Ranking:
    """Rank the candidates by their mean validation score on ``seeds``.

    A candidate that diverged on more of the seeds than another candidate cannot win. While the
    search is unfinished, only the candidates that have ended on the most advanced seed take part,
    and they are compared on the seeds that they all have.
    """
    most_advanced = max(seeds, key=lambda seed: sum(seed in row for row in scores))
    rivals = {index: row for index, row in enumerate(scores) if most_advanced in row}
    shared = [seed for seed in seeds if all(seed in row for row in rivals.values())]
    usable = {
        index: [score for seed in shared if (score := row[seed]) is not None]
        for index, row in rivals.items()
    }
    most = max(map(len, usable.values()), default=0)
    scored = [
        (experiment.candidates[index], fmean(values))
        for index, values in usable.items()
        if values and len(values) == most
    ]
    # The name breaks a tie, so that the order of a grid's values does not matter.
    return Ranking(
        sorted(
            scored,
            key=lambda pair: (pair[1], pair[0].first.settings_name, pair[0].first.folder.name),
        ),
        most,
    )


def _with_best_training(
    experiment: Experiment, run_results: RunResults, ranking: Ranking, seeds: list[int]
) -> Ranking:
    """Keep the candidates whose training wins without a predictor.

    A method with a predictor then uses the very runs that its base reports, and trains nothing.
    """
    trained = experiment.trained
    if trained is experiment or len(trained.candidates) == 1:
        return ranking
    scores = [_seed_scores(runs, run_results, trained.select) for runs in trained.search]
    best = _rank(trained, scores, seeds).winner
    kept = [pair for pair in ranking.scored if best and pair[0].first.trained == best.first]
    return ranking._replace(scored=kept)


def choose(experiment: Experiment, run_results: RunResults) -> Selection:
    """Return the winner of an experiment's search and the runs to report.

    No seed is judged with hyperparameters that it helped to choose, or its luck would count twice.
    Suppose that seeds 0 and 1 run the search. Seed 0 is then scored with the hyperparameters that
    were best on seed 1, and seed 1 with the best on seed 0. The search has trained both runs.
    """
    scores = [_seed_scores(runs, run_results, experiment.select) for runs in experiment.search]
    search_seeds = list(range(experiment.search_seeds))

    def rank(seeds: list[int]) -> Ranking:
        return _with_best_training(experiment, run_results, _rank(experiment, scores, seeds), seeds)

    ranking = rank(search_seeds)
    winner, runs, otherwise = ranking.winner, [], {}
    for seed in experiment.judged_seeds:
        others, chosen = [other for other in search_seeds if other != seed], winner
        if seed in search_seeds and others and len(experiment.candidates) > 1:
            chosen = rank(others).winner
        if chosen:
            runs += [chosen.run(seed, member) for member in range(experiment.members)]
        if chosen and chosen is not winner:
            otherwise[seed] = chosen.label
    if len(experiment.candidates) == 1 and experiment.compared_seeds:
        # A method without a grid is shown beside searches, so its score must use their seeds.
        shown = _rank(experiment, scores, search_seeds[: experiment.compared_seeds])
        ranking = shown if shown.winner else ranking
    search = Search(
        ranking=[(candidate.label, score) for candidate, score in ranking.scored],
        edges=winner.edges if winner else [],
        seeds=ranking.seeds,
        diverged=sum(value is None for row in scores for value in row.values()),
        complete=all(len(row) == len(search_seeds) for row in scores),
        otherwise=otherwise,
    )
    reused = [run.stand_in for run in experiment.search_runs if run.stand_in]
    return Selection(search, runs, reused)
