"""The rules `train` and `train_winner`, which train one or several runs in a job.

torch is imported only once a run needs it, so a job whose runs have all finished ends quickly.
"""

from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from macso.launch.machine import Machine
from macso.runs import store
from macso.runs.loading import data_of, import_code, import_macso_code
from macso.runs.run import Run
from macso.study.selection import Selection, results_of
from macso.system import typed_json
from macso.system.errors import UserError
from macso.system.files import write_json
from macso.system.locks import locked
from macso.system.phrases import counted
from macso.system.subprocesses import in_subprocess

if TYPE_CHECKING:
    from macso.training.probe import Gpu

LONGEST_CAUSE = 1000  # characters


def train(runs: list[Run], criteria: list[str], machine: Machine, output: Path) -> None:
    """Train the unfinished runs one after another, and write a summary of all the runs.

    A run that fails does not stop the others. The job fails at its end, with the first cause.
    """
    # A predictor's run needs its training's run first.
    needed = {part.folder: part for run in runs for part in (run.trained, run)}
    stale = {run.trained.folder for run in runs if not store.finished(run.trained.folder)}
    if waiting := [
        r for r in needed.values() if r.trained.folder in stale or not store.finished(r.folder)
    ]:
        with machine.claimed() as gpu:
            if not all(run.spec.is_reference for run in waiting):
                import_module("torch._dynamo")  # Or else each run's optimiser would load it again.
            for run in waiting:
                import_macso_code(run)
            outcomes = [_train_in_subprocess(run, machine, gpu) for run in waiting]
        if causes := [cause for cause in outcomes if cause]:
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
    """Train the selected hyperparameters for the (seed, ensemble member) pairs in ``places``."""
    runs = typed_json.load(selection, Selection).runs
    train([run for run in runs if run.place in places], criteria, machine, output)


def _train_in_subprocess(run: Run, machine: Machine, gpu: "Gpu | None") -> str | None:
    """Train a run in a forked process. Return the cause if the run fails, and else None.

    The fork starts with torch loaded, and with no state left by the previous run. So the results
    do not depend on which runs share the job, peak memory is measured for this run alone, and a
    crash does not end the other runs.
    """
    try:
        in_subprocess(partial(_train, run, machine, gpu))
    except UserError as failure:
        if not store.finished(run.folder):
            cause = str(failure)[:LONGEST_CAUSE]
            with suppress(OSError):
                log = str(machine.log.absolute()) if machine.log else None
                write_json(run.folder / store.FAILURE, {"cause": cause, "log": log})
            return f"{run.parent.name}, seed {run.spec.seed}: {cause}"
    return None


def _train(run: Run, machine: Machine, gpu: "Gpu | None") -> None:
    """Train a run while holding its lock, unless another process has finished it meanwhile."""
    with locked(run.folder / store.LOCK):
        if store.finished(run.folder):
            return
        if store.state(run.folder) == "damaged":
            store.set_aside(run.folder)
        (run.folder / store.FAILURE).unlink(missing_ok=True)
        store.delete_predictors(run.folder)
        if run.prediction:
            _apply_predictor(run, machine, gpu)
        elif run.spec.is_reference:
            _fit_reference(run, machine)
        else:
            _train_network(run, machine, gpu)


def _apply_predictor(run: Run, machine: Machine, gpu: "Gpu | None") -> None:
    from macso.training.predicting import predict_run
    from macso.training.restoring import restored_network

    import_code(run)
    device, has_weights = (
        machine.set_up(gpu),
        store.record_of(run.trained.folder).status == "finished",
    )
    network = restored_network(run, device) if has_weights else None
    predict_run(run.spec, data_of(run), run.folder, network, device)


def _fit_reference(run: Run, machine: Machine) -> None:
    from macso.references.run import train

    import_code(run)
    train(run.spec, data_of(run), run.folder, machine.threads)


def _train_network(run: Run, machine: Machine, gpu: "Gpu | None") -> None:
    from macso.stages.selfchecks import execution_of
    from macso.training.run import train

    # The self-check forks, so it must come before anything starts CUDA, as users' code may.
    execution = execution_of(run, machine, gpu)
    import_code(run)
    train(run.spec, data_of(run), run.folder, machine.set_up(gpu), run.weights, execution)
