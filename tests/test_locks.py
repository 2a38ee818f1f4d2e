"""A lock keeps others out while its holder works, and never for long after."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from macso.system import locks

HOLDER = """
import errno, fcntl, pathlib, socket, sys, time
def no_flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = no_flock, lambda: "another-node"
from macso.system import locks
locks.LEASE_SECONDS = 1
with locks.locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    return tmp_path / ".lock"


def asked_for(lock):
    """An event that is set once the lock has been had."""

    def take():
        with locks.locked(lock):
            pass
        had.set()

    had = threading.Event()
    threading.Thread(target=take, daemon=True).start()
    return had


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_holder_on_another_node_that_has_no_flock(lock, ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER, lock], **pipes) as holder:
        assert holder.stdout.readline() == "held\n" and "another-node" in lock.read_text()
        had = asked_for(lock)
        assert not had.wait(2)
        holder.send_signal(ending)
        assert had.wait(30) and not lock.exists()
        holder.send_signal(signal.SIGCONT)
        assert ("lost its lock" in holder.stdout.read()) == (ending == signal.SIGSTOP)


def test_a_holder_that_was_killed_before_it_wrote_its_name(lock):
    lock.touch()
    os.utime(lock, (time.time() - 2,) * 2)
    assert asked_for(lock).wait(30)
