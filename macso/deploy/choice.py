"""Chooses which of a study's networks to export. Test data plays no part in the choice."""

from typing import NamedTuple

from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.runs import store
from macso.runs.record import DataSummary
from macso.runs.run import Run
from macso.study.experiment import Experiment
from macso.study.progress import Progress
from macso.summary.shipping import Shipping
from macso.system.errors import UserError, check_option
from macso.system.phrases import listed
from macso.verdicts.shipping import Calibrated, Contender, decide


class Choice(NamedTuple):
    """The networks to export, with the decision behind them and their calibrated predictions."""

    experiment: Experiment
    runs: list[Run]  # the runs of one seed: a single run, or the members of an ensemble
    shipping: Shipping
    calibrated: Calibrated

    @property
    def calibrator(self) -> str:
        return self.shipping.calibrator

    @property
    def data(self) -> DataSummary:
        return store.record_of(self.runs[0].folder).data


def _candidates(progress: Progress, dataset: str | None, method: str | None) -> list[Experiment]:
    """Return the methods that match the options, and the references, that have a finished run.

    None of the matching methods may have training left to do.
    """
    plan = progress.plan
    check_option("dataset", "dataset", dataset, plan.datasets)
    if dataset is None and len(plan.datasets) > 1:
        raise UserError(f"say which --dataset: {listed(plan.datasets, 'or')}")
    on_dataset = [e for e in plan.experiments if e.dataset == (dataset or plan.datasets[0])]
    references = [e for e in on_dataset if e.reference]
    if any(e.method == method for e in references):
        raise UserError(f"{method} is only a reference, and could be stored only as a pickle")
    methods = [e for e in on_dataset if not e.reference]
    check_option("method", "method", method, list(dict.fromkeys(e.method for e in methods)))
    matching = [e for e in methods if method in (None, e.method)]
    if waiting := [e.label for e in matching if progress.left_of(e)]:
        raise UserError(f"{listed(waiting)} must finish training first; see `macso plan`")
    finished = [e for e in matching + references if progress.selections[e.key].finished()]
    if all(e.reference for e in finished):
        raise UserError("every run diverged, so there is nothing to export")
    return finished


def _contender(progress: Progress, experiment: Experiment) -> Contender:
    selection, method, label = (
        progress.selections[experiment.key],
        experiment.method,
        experiment.label,
    )
    title = progress.plan.title_of(method) + label.removeprefix(method)
    folders = {runs[0].spec.seed: [run.folder for run in runs] for runs in selection.finished()}
    others = list(selection.search.otherwise)
    return Contender(method, label, title, experiment.reference, folders, others)


def _runs_of(progress: Progress, experiment: Experiment) -> list[Run]:
    """Return the runs of the first seed that has the settings which won the whole search."""
    selection, seed = progress.selections[experiment.key], _contender(progress, experiment).seed
    # Even if every seed reports other settings, the search has trained networks with the best.
    if seed in selection.search.otherwise and experiment.members == 1:
        best, _ = selection.search.ranking[0]
        labels = [candidate.label for candidate in experiment.candidates]
        for run in experiment.search[labels.index(best)]:
            if store.state(run.folder) == "finished":
                return [run]
    return selection.by_seed[seed]


def choose(
    progress: Progress, dataset: str | None, method: str | None, calibrator: str | None
) -> Choice:
    """Return what the study's report names for export, as far as the options leave that open."""
    plan = progress.plan
    if calibrator in plan.scoring.own:
        raise UserError(f"{calibrator} is your own, and could be stored only as a pickle")
    check_option("calibrator", "calibrator", calibrator, [RAW, *CALIBRATORS])
    experiments = _candidates(progress, dataset, method)
    contenders = [_contender(progress, experiment) for experiment in experiments]
    shipping = decide(contenders, plan.baseline, plan.scoring.calibrators, calibrator)
    experiment = next(e for e in experiments if e.label == shipping.label)
    runs = _runs_of(progress, experiment)
    if (predictor := runs[0].spec.predictor) and not predictor.built_in:
        raise UserError(
            f"{shipping.label} would be exported, but its predictor {predictor.target} is your "
            "own, whose fitted state could be stored only as a pickle. Name another --method."
        )
    calibrated = Calibrated.of([run.folder for run in runs], shipping.calibrator)
    return Choice(experiment, runs, shipping, calibrated)


def check_threshold(threshold: float | None, classes: int) -> None:
    """Refuse a decision threshold that is no risk, or a model that does not predict one risk."""
    if threshold is not None and not 0 < threshold < 1:
        raise UserError(f"--threshold is a risk between 0 and 1, such as 0.2, not {threshold:g}")
    if threshold is not None and classes > 2:
        raise UserError(f"--threshold needs two classes, but there are {classes}")
