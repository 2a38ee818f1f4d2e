"""Calls functions in forked subprocesses, so that a crash, a hang or CUDA stays there."""

import multiprocessing
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from macso.system.errors import UserError, cause_of
from macso.system.phrases import in_time

Result = TypeVar("Result")
_TASKS: list[Callable[[], Any]] = []  # filled in each subprocess of `started`


class Failed(UserError):
    """A subprocess raised an error, was killed or ran out of time. The message says which."""


def in_subprocess(function: Callable[[], Result], seconds: float | None = None) -> Result:
    """Return the result of calling a function in a subprocess, or raise `Failed`."""
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe(duplex=False)  # not a file, since the disk may be full
    process = forking.Process(target=_call, args=(function, theirs))
    process.start()
    with ours, theirs:
        if not wait([ours, process.sentinel], seconds):
            process.kill()
            process.join(seconds)
            raise Failed(f"it did not end within {in_time(seconds or 0)}")
        answer = ours.recv() if ours.poll() else None
    process.join(seconds)
    if answer is None:
        raise Failed(_ending(process.exitcode or 0))
    result, cause = answer
    if cause is not None:
        raise Failed(cause)
    return result


def in_parallel(tasks: Sequence[Callable[[], Result]], processes: int) -> Iterator[Result]:
    """Run the tasks in parallel, and yield their results in order. No task needs to be pickled."""
    if min(processes, len(tasks)) < 2:
        yield from (task() for task in tasks)
        return
    with started(tasks, processes) as futures:
        yield from (future.result() for future in futures)


@contextmanager
def started(
    tasks: Sequence[Callable[[], Result]], processes: int
) -> Iterator[list[Future[Result]]]:
    """Start the tasks in parallel, and yield their futures. An error ends all of the tasks."""
    forking, others = multiprocessing.get_context("fork"), multiprocessing.active_children()
    workers = max(1, min(processes, len(tasks)))
    with ProcessPoolExecutor(workers, forking, _TASKS.extend, (tasks,)) as pool:
        try:
            yield [pool.submit(_do_task, number) for number in range(len(tasks))]
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - set(others):
                worker.kill()
            if isinstance(error, BrokenProcessPool):
                raise Failed(_ending(-signal.SIGKILL)) from None
            raise


def _do_task(number: int) -> Any:
    return _TASKS[number]()


def _call(function: Callable[[], Any], pipe: Connection) -> None:
    answer: tuple[Any, str | None]
    try:
        answer = function(), None
    except KeyboardInterrupt:
        answer = None, "it was interrupted"
    except Exception as error:
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        answer = None, cause_of(error)
    sys.stdout.flush()
    pipe.send(answer)


def _ending(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory"
    return f"its process ended with {signal.Signals(-code).name if code < 0 else f'status {code}'}"
