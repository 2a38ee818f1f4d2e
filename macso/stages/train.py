"""The jobs that train."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from macso.evaluation.stored import Scoring
from macso.launch import gpus
from macso.launch.machine import Machine
from macso.predictions.base import Predictions
from macso.runs import store
from macso.runs.loading import data_of, import_code, import_ours
from macso.runs.run import Run
from macso.study.selection import Selection, results_of
from macso.system import typed_json
from macso.system.errors import UserError
from macso.system.files import write_json
from macso.system.locks import locked
from macso.system.phrases import counted
from macso.system.subprocesses import apart

if TYPE_CHECKING:
    from macso.training.probe import Gpu

LONGEST_CAUSE = 1000  # characters


def trial(dataset: str, runs: list[tuple[str, Run]], scoring: Scoring, output: Path) -> None:
    """Take a step of each run, which comes with its method's name, and try a user's scoring."""
    from macso.training.trial import explaining_faults, try_out

    gpus.show_only([])  # the steps are on the CPU, and this job holds no place on a GPU
    for method, run in runs:
        try:
            with explaining_faults():
                import_code(run)
                try_out(run.spec, data_of(run), run.weights)
        except UserError as error:
            raise UserError(f"method '{method}' on data set '{dataset}': {error}") from None
    if scoring.own:
        classes, rng = len(data_of(runs[0][1]).classes), np.random.default_rng(0)
        labels = np.arange(max(100, 2 * classes)) % classes
        logits = rng.normal(size=(len(labels), classes)) + np.eye(classes)[labels]
        made_up = Predictions.of_logits(logits, labels)
        own = tuple(name for name in scoring.calibrators if name in scoring.own)
        replace(scoring, calibrators=own).evaluate(made_up, made_up)
    write_json(output, {"tried": [str(run.folder) for _, run in runs]})


def train(runs: list[Run], criteria: list[str], machine: Machine, output: Path) -> None:
    """Train those that have not finished, one after another, whatever becomes of each."""
    if waiting := [run for run in runs if not store.finished(run.folder)]:
        with machine.claimed() as gpu:
            import_module("torch._dynamo")  # which each run's first optimiser would load again
            for run in waiting:
                import_ours(run)
            causes = [cause for run in waiting if (cause := _train_apart(run, machine, gpu))]
        if causes:
            others = f" ({counted(len(causes), 'run')} of this job)" if len(causes) > 1 else ""
            raise UserError(causes[0] + others)
    write_json(output, results_of(runs, criteria))


def train_winner(
    selection: Path,
    places: list[tuple[int, int]],
    criteria: list[str],
    machine: Machine,
    output: Path,
) -> None:
    runs = typed_json.load(selection, Selection).runs
    train([run for run in runs if run.place in places], criteria, machine, output)


def _train_apart(run: Run, machine: Machine, gpu: "Gpu | None") -> str | None:
    """Returns the cause if it fails.

    A forked process starts with torch loaded, and with no trace of the run before. So a run gives
    the same bits in any company, its peak memory is its own, and its crash takes no other along.
    """
    try:
        apart(partial(_train, run, machine, gpu))
    except UserError as failure:
        if not store.finished(run.folder):
            cause = str(failure)[:LONGEST_CAUSE]
            with suppress(OSError):
                log = str(machine.log.absolute()) if machine.log else None
                write_json(run.folder / store.FAILURE, {"cause": cause, "log": log})
            return f"{run.folder.parent.name}, seed {run.spec.seed}: {cause}"
    return None


def _train(run: Run, machine: Machine, gpu: "Gpu | None") -> None:
    from macso.stages.selfchecks import execution_of
    from macso.training.run import train

    with locked(run.folder / store.LOCK):
        if store.finished(run.folder):
            return
        if store.state(run.folder) == "damaged":
            store.set_aside(run.folder)
        (run.folder / store.FAILURE).unlink(missing_ok=True)
        # This forks, so it comes before anything can start CUDA here, such as a user's import.
        execution = execution_of(run, machine, gpu)
        import_code(run)
        train(run.spec, data_of(run), run.folder, machine.set_up(gpu), run.weights, execution)
