"""Runs Snakemake, and sees to it that no job outlives Ctrl-C, SIGTERM or SIGKILL."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from macso.launch import lifeline, watch
from macso.launch.terminal.account import Account

SECONDS_BETWEEN_LOOKS = 0.5


def supervise(command: list[str], variables: dict[str, str], verbose: bool) -> int:
    """Returns the exit status."""
    if verbose:
        return _run(command, variables, lambda: None)
    with tempfile.TemporaryDirectory() as folder:
        account = Account(Path(folder))
        variables = variables | {watch.VARIABLE: str(account.watch_file)}
        with account.stdout.open("wb") as stdout, account.stderr.open("wb") as stderr:
            status = _run(command, variables, account.update, stdout=stdout, stderr=stderr)
        account.close(status, stopped=status > 128)
    return status


def _run(
    command: list[str], variables: dict[str, str], update: Callable[[], None], **streams: Any
) -> int:
    received: list[int] = []
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)
    for number in signals:
        signal.signal(number, lambda number, _: received.append(number))
    # In a session of its own, so that one signal reaches it and all of its local jobs.
    theirs, ours = os.pipe()
    variables = os.environ | variables | {lifeline.VARIABLE: str(theirs)}
    process = subprocess.Popen(
        command, env=variables, start_new_session=True, pass_fds=[theirs], **streams
    )
    os.close(theirs)
    try:
        pause = SECONDS_BETWEEN_LOOKS
        while not received and not _ended(process, pause, received):
            start = time.monotonic()
            update()
            # Looking at thousands of runs must not burden a shared file system.
            pause = max(SECONDS_BETWEEN_LOOKS, 20 * (time.monotonic() - start))
    finally:
        if process.poll() is None:
            _stop(process, received)
        os.close(ours)
    return 128 + received[0] if received else abs(process.returncode)


def _ended(process: subprocess.Popen, seconds: float, received: list[int]) -> bool:
    """Waits for that, but no longer than until another signal arrives."""
    deadline, signals = time.monotonic() + seconds, len(received)
    while process.poll() is None and len(received) == signals and time.monotonic() < deadline:
        time.sleep(0.05)
    return process.poll() is not None


def _stop(process: subprocess.Popen, received: list[int]) -> None:
    # On SIGTERM Snakemake would let its running jobs finish. On SIGINT it cancels them.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)
        _ended(process, lifeline.SECONDS_TO_STOP, received)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
