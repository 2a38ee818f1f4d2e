"""The jobs that select settings and score the selected runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from macso.data.identity import Source
from macso.data.prepared import Prepared
from macso.evaluation import stored
from macso.evaluation.records import Evaluation
from macso.evaluation.stored import Scoring
from macso.launch.machine import Machine
from macso.runs import store
from macso.runs.run import Run
from macso.study import scores
from macso.study.experiment import Experiment, Shift
from macso.study.selection import SELECTION, RunResults, Selection, choose
from macso.system import typed_json
from macso.system.errors import UserError
from macso.system.files import read_json

if TYPE_CHECKING:
    import torch


CHANGED = "a run was deleted or damaged while this job waited; start the study again"


def select(experiment: Experiment, searches: list[Path], folder: Path) -> None:
    run_results: RunResults = {}
    for path in searches:
        run_results |= read_json(path) or {}
    selection = choose(experiment, run_results)
    if not selection.search.complete:
        raise UserError(CHANGED)
    for place, (settings, score) in enumerate(selection.search.ranking):
        mark = " (selected)" if place == 0 else ""
        print(f"{experiment.label}, {settings or 'no grid'}: validation score {score:.4f}{mark}")
    typed_json.save(folder / SELECTION, selection, indent=1)


def _selected(folder: Path, scoring: Scoring, code: str) -> Selection:
    if scoring.shift_name != code:
        raise UserError("the code that scores runs changed while this job waited; start again")
    selection = typed_json.load(folder / SELECTION, Selection)
    if not all(store.finished(run.folder) for run in selection.runs):
        raise UserError(CHANGED)
    return selection


def evaluate(seeds: int, source: Source, scoring: Scoring, code: str, folder: Path) -> None:
    scores.write_scores(_selected(folder, scoring, code), seeds, source, scoring, folder)


def shift(
    shifts: tuple[Shift, ...],
    averaged: tuple[str, ...],
    scoring: Scoring,
    code: str,
    machine: Machine,
    folder: Path,
) -> None:
    selection = _selected(folder, scoring, code)
    work = [(runs, _sets_to_score(runs, shifts, scoring)) for runs in selection.finished()]
    if any(sets for _, sets in work):
        with machine.claimed() as gpu:
            device = machine.set_up(gpu)
            for runs, sets in work:
                if sets:
                    _score_beyond_test(runs, sets, scoring, device)
    scores.write_shifted(selection, shifts, averaged, scoring, folder)


def _sets_to_score(
    runs: list[Run], shifts: tuple[Shift, ...], scoring: Scoring
) -> list[tuple[Prepared, bool]]:
    sets = []
    for one in shifts:
        if scoring.shifted(runs, one.source.folder.name):
            continue
        data = Prepared.open(one.source.folder)
        can_be_run = data and all((run.folder / store.WEIGHTS).exists() for run in runs)
        if not can_be_run and scores.stored_shifted(runs, one, scoring)[0]:
            continue  # an earlier release's scores stand
        if not data:
            raise UserError(f"{one.source.origins[0].place}: its data is needed, but is gone")
        sets.append((data, one.split == "ood"))
    return sets


def _score_beyond_test(
    runs: list[Run], sets: list[tuple[Prepared, bool]], scoring: Scoring, device: "torch.device"
) -> None:
    """Of one seed's run or ensemble. Each set comes with whether it is OOD."""
    from macso.training.restoring import restored
    from macso.training.shift import score_ood_set, score_shifted

    network, folders = restored(runs, device), [run.folder for run in runs]
    fitted = scoring.fitted(*folders)
    for other, is_ood in sets:
        if is_ood:
            rows = score_ood_set(network, other, device, fitted, stored.predictions(*folders)[1])
        else:
            rows = score_shifted(network, other, device, fitted, scoring.bins, scoring.own_metrics)
        path = scoring.shift_path(runs, other.folder.name)
        Evaluation(rows, notes=other.notes).save(path)
