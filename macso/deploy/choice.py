"""Which of a study's networks to export. Test data has no say."""

from statistics import fmean
from typing import NamedTuple

from macso.evaluation.calibrators import CALIBRATORS, RAW, SCALED
from macso.evaluation.records import Split
from macso.evaluation.stored import Scoring
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment
from macso.study.progress import Progress
from macso.system.errors import UserError, unknown
from macso.system.phrases import listed


class Choice(NamedTuple):
    experiment: Experiment
    runs: list[Run]  # one seed's
    calibrator: str
    ranking: list[tuple[str, float]]  # each method's validation NLL, best first


def scores_of(runs: list[Run], scoring: Scoring, split: Split, calibrator: str) -> dict[str, float]:
    return scoring.of(*(run.folder for run in runs)).on(split)[calibrator].values


def _one_of(kind: str, given: str | None, names: list[str]) -> None:
    if given is not None and given not in names:
        raise UserError(f"--{kind}: {unknown(kind, given, names)}")


def _finished(progress: Progress, dataset: str | None, method: str | None) -> list[Experiment]:
    plan = progress.plan
    _one_of("dataset", dataset, plan.datasets)
    if dataset is None and len(plan.datasets) > 1:
        raise UserError(f"say which --dataset: {listed(plan.datasets, 'or')}")
    found = [e for e in plan.experiments if e.dataset == (dataset or plan.datasets[0])]
    _one_of("method", method, list(dict.fromkeys(experiment.method for experiment in found)))
    found = [experiment for experiment in found if method in (None, experiment.method)]
    if waiting := [experiment.label for experiment in found if progress.left_of(experiment)]:
        raise UserError(f"{listed(waiting)} must finish training first; see `macso plan`")
    found = [e for e in found if progress.selections[e.key].finished()]
    if not found:
        raise UserError("every run diverged, so there is nothing to export")
    return found


def _runs_of(progress: Progress, experiment: Experiment) -> list[Run]:
    """The first seed with the settings that all search seeds chose. None is picked for luck."""
    selection = progress.selections[experiment.key]
    seeds = selection.finished()
    found = [runs for runs in seeds if runs[0].spec.seed not in selection.search.otherwise]
    if experiment.members == 1:  # where each seed reports other settings, the search has these
        labels = [candidate.label for candidate in experiment.candidates]
        searched = experiment.search[labels.index(selection.search.ranking[0][0])]
        found += [[run] for run in searched if store.state(run.folder) == "finished"]
    return (found or seeds)[0]


def choose(
    progress: Progress, dataset: str | None, method: str | None, calibrator: str | None
) -> Choice:
    """Methods are ranked after temperature scaling, which cannot overfit the validation rows."""
    scoring = progress.plan.scoring
    usual = SCALED if SCALED in scoring.calibrators else RAW
    _one_of("calibrator", calibrator, [RAW, *scoring.calibrators])
    if calibrator not in (None, RAW, *CALIBRATORS):
        raise UserError(f"{calibrator} is your own, and could be stored only as a pickle")

    experiments = _finished(progress, dataset, method)
    finished = {e.key: progress.selections[e.key].finished() for e in experiments}
    # Each seed has its own validation rows, so only the seeds that all have can be compared.
    shared = set.intersection(*({runs[0].spec.seed for runs in x} for x in finished.values()))

    def validation(experiment: Experiment) -> float:
        seeds = [x for x in finished[experiment.key] if x[0].spec.seed in shared or not shared]
        return fmean(scores_of(runs, scoring, "val", usual)["nll"] for runs in seeds)

    scored = sorted(((e, validation(e)) for e in experiments), key=lambda pair: pair[1])
    best, ranking = scored[0][0], [(experiment.label, score) for experiment, score in scored]
    return Choice(best, _runs_of(progress, best), calibrator or usual, ranking)
