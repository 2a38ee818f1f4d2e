"""Chooses which of a study's networks to export. Test data plays no part in the choice."""

from statistics import fmean
from typing import NamedTuple

from macso.evaluation.calibrators import CALIBRATORS, RAW, SCALED
from macso.evaluation.records import Split
from macso.evaluation.stored import Scoring
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment
from macso.study.progress import Progress
from macso.system.errors import UserError, check_option
from macso.system.phrases import listed


class Choice(NamedTuple):
    """The networks and the calibrator to export, and the ranking that led to them."""

    experiment: Experiment
    runs: list[Run]  # the runs of one seed: a single network, or the members of an ensemble
    calibrator: str
    ranking: list[tuple[str, float]]  # each method's validation NLL, best first


def scores_of(runs: list[Run], scoring: Scoring, split: Split, calibrator: str) -> dict[str, float]:
    """Return the value of each metric for one seed's runs, on a split and under a calibrator."""
    return scoring.of(*(run.folder for run in runs)).on(split)[calibrator].values


def _candidates(progress: Progress, dataset: str | None, method: str | None) -> list[Experiment]:
    """Return the experiments that match the options and have a finished run.

    None of the matching experiments may have training left to do.
    """
    plan = progress.plan
    check_option("dataset", "dataset", dataset, plan.datasets)
    if dataset is None and len(plan.datasets) > 1:
        raise UserError(f"say which --dataset: {listed(plan.datasets, 'or')}")
    on_dataset = [e for e in plan.experiments if e.dataset == (dataset or plan.datasets[0])]
    check_option("method", "method", method, list(dict.fromkeys(e.method for e in on_dataset)))
    matching = [e for e in on_dataset if method in (None, e.method)]
    if waiting := [e.label for e in matching if progress.left_of(e)]:
        raise UserError(f"{listed(waiting)} must finish training first; see `macso plan`")
    finished = [e for e in matching if progress.selections[e.key].finished()]
    if not finished:
        raise UserError("every run diverged, so there is nothing to export")
    return finished


def _runs_of(progress: Progress, experiment: Experiment) -> list[Run]:
    """Return the runs of the first seed that has the settings which were best in the whole search.

    Taking the first seed, and not the best seed, avoids choosing a network for its luck.
    """
    selection = progress.selections[experiment.key]
    seeds = selection.finished()
    with_best = [runs for runs in seeds if runs[0].spec.seed not in selection.search.otherwise]
    # Even if every seed reports other settings, the search has trained networks with the best.
    if experiment.members == 1:
        best, _ = selection.search.ranking[0]
        labels = [candidate.label for candidate in experiment.candidates]
        searched = experiment.search[labels.index(best)]
        with_best += [[run] for run in searched if store.state(run.folder) == "finished"]
    return (with_best or seeds)[0]


def choose(
    progress: Progress, dataset: str | None, method: str | None, calibrator: str | None
) -> Choice:
    """Return the method with the lowest validation NLL, among the methods that the options allow.

    Methods are ranked after temperature scaling, which cannot overfit the validation rows.
    """
    scoring = progress.plan.scoring
    default = SCALED if SCALED in scoring.calibrators else RAW
    check_option("calibrator", "calibrator", calibrator, [RAW, *scoring.calibrators])
    if calibrator not in (None, RAW, *CALIBRATORS):
        raise UserError(f"{calibrator} is your own, and could be stored only as a pickle")

    experiments = _candidates(progress, dataset, method)
    finished = {e.key: progress.selections[e.key].finished() for e in experiments}
    # Each seed has its own validation rows, so methods are compared on the seeds that they share.
    shared = set.intersection(*({runs[0].spec.seed for runs in x} for x in finished.values()))

    def validation_nll(experiment: Experiment) -> float:
        seeds = [x for x in finished[experiment.key] if x[0].spec.seed in shared or not shared]
        return fmean(scores_of(runs, scoring, "val", default)["nll"] for runs in seeds)

    scored = sorted(((e, validation_nll(e)) for e in experiments), key=lambda pair: pair[1])
    best, ranking = scored[0][0], [(experiment.label, nll) for experiment, nll in scored]
    return Choice(best, _runs_of(progress, best), calibrator or default, ranking)
