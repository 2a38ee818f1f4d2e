"""Runs Snakemake, and makes sure that no job outlives Ctrl-C, SIGTERM or SIGKILL."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from macso.launch import lifeline, messages
from macso.launch.terminal.display import Display

SECONDS_BETWEEN_UPDATES = 0.5


def supervise(command: list[str], variables: dict[str, str], verbose: bool) -> int:
    """Run Snakemake with extra environment variables, and return its exit status.

    Unless ``verbose`` is set, Snakemake's output is captured and a short display replaces it.
    """
    if verbose:
        return _run(command, variables, lambda: None)
    with tempfile.TemporaryDirectory() as folder:
        display = Display(Path(folder))
        variables = variables | {messages.VARIABLE: folder}
        with display.stdout.open("wb") as stdout, display.stderr.open("wb") as stderr:
            status = _run(command, variables, display.update, stdout=stdout, stderr=stderr)
        display.close(status, stopped=status > 128)  # 128 plus a number means that signal
    return status


def _run(
    command: list[str], variables: dict[str, str], update: Callable[[], None], **streams: Any
) -> int:
    """Run a command, and call ``update`` regularly until the command ends or a signal arrives."""
    received: list[int] = []
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, it must stay ignored.
        signals.append(signal.SIGHUP)
    for number in signals:
        signal.signal(number, lambda number, _: received.append(number))
    # Nothing is written to this pipe. It closes if this process is killed, which stops Snakemake.
    reading_end, writing_end = os.pipe()
    variables = os.environ | variables | {lifeline.VARIABLE: str(reading_end)}
    # Snakemake gets its own session, so that one signal reaches it and all of its local jobs.
    process = subprocess.Popen(
        command, env=variables, start_new_session=True, pass_fds=[reading_end], **streams
    )
    os.close(reading_end)
    try:
        pause = SECONDS_BETWEEN_UPDATES
        while not received and not _ended(process, pause, received):
            start = time.monotonic()
            update()
            # Updates take a twentieth of the time at most, to spare a shared file system.
            pause = max(SECONDS_BETWEEN_UPDATES, 20 * (time.monotonic() - start))
    finally:
        if process.poll() is None:
            _stop(process, received)
        os.close(writing_end)
    return 128 + received[0] if received else abs(process.returncode)


def _ended(process: subprocess.Popen, seconds: float, received: list[int]) -> bool:
    """Return whether the process ends within ``seconds``. A new signal cuts the wait short."""
    deadline, before = time.monotonic() + seconds, len(received)
    while process.poll() is None and len(received) == before and time.monotonic() < deadline:
        time.sleep(0.05)
    return process.poll() is not None


def _stop(process: subprocess.Popen, received: list[int]) -> None:
    """Interrupt Snakemake and its jobs, and kill whatever is left after a wait."""
    # On SIGTERM Snakemake would let its running jobs finish. On SIGINT it cancels them.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)
        _ended(process, lifeline.SECONDS_TO_STOP, received)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
