"""The rule `shift`, which scores the selected runs on shifted and out-of-distribution sets."""

from pathlib import Path
from typing import TYPE_CHECKING

from macso.data.prepared import Prepared
from macso.evaluation import stored
from macso.evaluation.records import Evaluation
from macso.evaluation.stored import Scoring
from macso.launch.machine import Machine
from macso.runs import store
from macso.runs.run import Run
from macso.stages.evaluate import load_selection
from macso.study import scores
from macso.study.experiment import Experiment
from macso.system.errors import UserError

if TYPE_CHECKING:
    import torch


def shift(
    experiment: Experiment, scoring: Scoring, code: str, machine: Machine, folder: Path
) -> None:
    """Score each seed on the sets that it has no stored scores for, and gather all the scores."""
    selection = load_selection(folder, scoring, code)
    work = [(runs, _sets_to_score(runs, experiment, scoring)) for runs in selection.finished()]
    if work := [(runs, sets) for runs, sets in work if sets]:
        with machine.claimed() as gpu:
            device = machine.set_up(gpu)
            for runs, sets in work:
                _score_seed(runs, sets, scoring, device)
    scores.write_shifted(selection, experiment, scoring, folder)


def _sets_to_score(
    runs: list[Run], experiment: Experiment, scoring: Scoring
) -> list[tuple[Prepared, bool]]:
    """Return the sets that a seed's runs still need scores on, each with whether it is OOD."""
    sets = []
    for shifted in experiment.shifts:
        if scoring.shifted(runs, shifted.source.folder.name):
            continue
        data = Prepared.open(shifted.source.folder)
        can_be_run = data and all((run.trained.folder / store.WEIGHTS).exists() for run in runs)
        if not can_be_run and scores.stored_shifted(runs, shifted, scoring)[0]:
            continue  # The scores that an earlier release stored are used instead.
        if not data:
            raise UserError(f"{shifted.source.origins[0].place}: its data is needed, but is gone")
        sets.append((data, shifted.split == "ood"))
    return sets


def _score_seed(
    runs: list[Run], sets: list[tuple[Prepared, bool]], scoring: Scoring, device: "torch.device"
) -> None:
    """Run one seed's network or ensemble on each set, and store the scores beside its runs."""
    # These load torch, which a job that only gathers stored scores does not need.
    from macso.training.restoring import restored
    from macso.training.shift import score_ood_set, score_shifted

    network, folders = restored(runs, device), [run.folder for run in runs]
    fitted = scoring.fitted(*folders)
    for data, is_ood in sets:
        if is_ood:
            rows = score_ood_set(network, data, device, fitted, stored.predictions(*folders)[1])
        else:
            rows = score_shifted(network, data, device, fitted, scoring.bins, scoring.own_metrics)
        Evaluation(rows, notes=data.notes).save(scoring.shift_path(runs, data.folder.name))
