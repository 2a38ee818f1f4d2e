"""The jobs that select settings and score the selected runs."""

from pathlib import Path
from typing import TYPE_CHECKING

from macso import typed_json
from macso.data.prepared import Prepared
from macso.errors import UserError
from macso.evaluation import stored
from macso.evaluation.stored import Scoring
from macso.files import read_json
from macso.jobs.machine import Machine, data_of, import_code
from macso.runs import store
from macso.runs.run import Run
from macso.study import scores
from macso.study.experiment import Experiment, Shift
from macso.study.selection import Endings, Selection, choose

if TYPE_CHECKING:
    import torch

CHANGED = "a run was deleted or damaged while this job waited; start the study again"


def select(experiment: Experiment, searches: list[Path], folder: Path) -> None:
    endings: Endings = {}
    for path in searches:
        endings |= read_json(path) or {}
    selection = choose(experiment, endings)
    if not selection.complete:
        raise UserError(CHANGED)
    for place, (settings, score) in enumerate(selection.ranking):
        mark = " (selected)" if place == 0 else ""
        print(f"{experiment.title}, {settings or 'no grid'}: validation score {score:.4f}{mark}")
    typed_json.save(folder / "selection.json", selection, indent=1)


def _selected(folder: Path, scoring: Scoring, code: str) -> Selection:
    if scoring.shift_name != code:
        raise UserError("the code that scores runs changed while this job waited; start again")
    selection = typed_json.load(folder / "selection.json", Selection)
    if not all(store.finished(run.folder) for run in selection.runs):
        raise UserError(CHANGED)
    return selection


def evaluate(seeds: int, scoring: Scoring, code: str, folder: Path) -> None:
    scores.write_scores(_selected(folder, scoring, code), seeds, scoring, folder)


def shift(
    shifts: tuple[Shift, ...],
    averaged: tuple[str, ...],
    scoring: Scoring,
    code: str,
    machine: Machine,
    folder: Path,
) -> None:
    selection = _selected(folder, scoring, code)
    runs = selection.finished_runs()
    work = [(run, sets) for run in runs if (sets := _sets_to_score(run, shifts, scoring))]
    if work:
        with machine.claimed() as gpu:
            device = machine.set_up(gpu)
            for run, sets in work:
                _score_shifted(run, sets, scoring, device)
    scores.write_shifted(selection, shifts, averaged, scoring, folder)


def _sets_to_score(run: Run, shifts: tuple[Shift, ...], scoring: Scoring) -> list[Prepared]:
    sets = []
    for one in shifts:
        if scoring.shifted(run, one.source.folder.name):
            continue
        data = Prepared.open(one.source.folder)
        can_be_run = data and (run.folder / store.WEIGHTS).exists()
        if not can_be_run and scores.stored_shifted(run, one, scoring)[0]:
            continue  # the first release's scores stand
        if not data:
            raise UserError(f"{one.source.origins[0].place}: its data is needed, but is gone")
        sets.append(data)
    return sets


def _score_shifted(
    run: Run, sets: list[Prepared], scoring: Scoring, device: "torch.device"
) -> None:
    from macso.training.build import Network
    from macso.training.shift import restore, score_shifted

    import_code(run)
    data = data_of(run)
    network = Network(run.spec, data, run.weights)
    restore(
        network, run.folder / store.WEIGHTS, data, stored.arrays(run.folder)["test_logits"], device
    )
    fitted = scoring.of(run.folder)["fitted"]
    for shifted in sets:
        rows = score_shifted(network, shifted, device, fitted, scoring.bins)
        stored.save(
            scoring.shift_path(run, shifted.folder.name), {"rows": rows, "notes": shifted.notes}
        )
