"""The jobs that train."""

import multiprocessing
import signal
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.queues import SimpleQueue
from pathlib import Path

from macso import typed_json
from macso.errors import UserError, cause_of
from macso.files import write_json
from macso.jobs.machine import Machine, data_of, import_code, import_ours
from macso.locks import locked
from macso.runs import store
from macso.runs.run import Run
from macso.study.selection import Selection, endings_of
from macso.words import counted

LONGEST_CAUSE = 1000  # characters: a longer one might not fit a pipe that nobody reads yet


def trial(dataset: str, runs: list[tuple[str, Run]], output: Path) -> None:
    """Take a step of each run, which comes with its method's name."""
    from macso.training.trial import explaining_faults, try_out

    for method, run in runs:
        try:
            with explaining_faults():
                import_code(run)
                try_out(run.spec, data_of(run), run.weights)
        except UserError as error:
            raise UserError(f"method '{method}' on data set '{dataset}': {error}") from None
    write_json(output, {"tried": [str(run.folder) for _, run in runs]})


def train(runs: list[Run], select: str, machine: Machine, output: Path) -> None:
    """Train those that have not finished, one after another, whatever becomes of each."""
    if waiting := [run for run in runs if not store.finished(run.folder)]:
        with machine.claimed():
            import_module("torch._dynamo")  # which each run's first optimiser would load again
            for run in waiting:
                import_ours(run)
            causes = [cause for run in waiting if (cause := _train_apart(run, machine))]
        if causes:
            others = f" ({counted(len(causes), 'run')} of this job)" if len(causes) > 1 else ""
            raise UserError(causes[0] + others)
    write_json(output, endings_of(runs, select))


def train_winner(
    selection: Path, seeds: list[int], select: str, machine: Machine, output: Path
) -> None:
    runs = typed_json.load(selection, Selection).runs
    train([run for run in runs if run.spec.seed in seeds], select, machine, output)


def _train_apart(run: Run, machine: Machine) -> str | None:
    """Returns the cause if it fails.

    A forked process starts with torch loaded, and with no trace of the run before. So a run gives
    the same bits in any company, its peak memory is its own, and its crash takes no other along.
    """
    forking = multiprocessing.get_context("fork")
    causes = forking.SimpleQueue()  # not a file, since the disk may be full
    process = forking.Process(target=_train, args=(run, machine, causes))
    process.start()
    process.join()
    if store.finished(run.folder):
        return None
    cause = _ending(process.exitcode or 0) if causes.empty() else causes.get()
    with suppress(OSError):
        log = str(machine.log.absolute()) if machine.log else None
        write_json(run.folder / store.FAILURE, {"cause": cause, "log": log})
    return f"{run.folder.parent.name}, seed {run.spec.seed}: {cause}"


def _ending(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory"
    return f"its process ended with {signal.Signals(-code).name if code < 0 else f'status {code}'}"


def _train(run: Run, machine: Machine, causes: SimpleQueue) -> None:
    from macso.training.run import train

    try:
        with locked(run.folder / store.LOCK):
            if store.finished(run.folder):
                return
            if store.state(run.folder) == "damaged":
                store.set_aside(run.folder)
            (run.folder / store.FAILURE).unlink(missing_ok=True)
            import_code(run)
            data, device = data_of(run), machine.set_up()
            train(run.spec, data, run.folder, device, run.weights, machine.compile)
    except KeyboardInterrupt:
        causes.put("it was interrupted")
    except Exception as error:
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        causes.put(cause_of(error)[:LONGEST_CAUSE])
