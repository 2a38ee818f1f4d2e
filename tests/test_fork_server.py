"""Jobs that are forked from a process with torch loaded behave as if they had started afresh."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from macso.launch import fork_server

SERVER = """
import os, signal, sys, time
from macso.launch import fork_server

def job():
    print(os.getpid(), os.environ["WORD"], os.getcwd(), flush=True)
    exec(sys.argv[3])

signal.signal(signal.SIGIO, signal.SIG_IGN)  # as it is on macOS
fork_server.serve(int(sys.argv[1]), (), job)
"""
CLIENT = "from macso.launch import fork_server; fork_server.hand_over(); print('by itself')"


@pytest.fixture
def server(monkeypatch):
    def start(command, real=subprocess.Popen, **options):
        started.append(real([sys.executable, "-c", SERVER, command[-1]], **options))
        return started[0]

    started = []
    monkeypatch.setenv(fork_server.VARIABLE, "")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", start)
        patch.setattr(fork_server.atexit, "register", lambda _: None)
        fork_server.start(modules=())
    yield started[0]
    if started[0].returncode is None:
        started[0].communicate()


def client(code, rule="train", **options):
    command = [sys.executable, "-c", CLIENT, "specs", rule, code]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | {"WORD": "mine"}, **streams, **options)


@pytest.mark.parametrize(
    ("code", "status", "last_words"),
    [
        ("pass", 0, ""),
        ("sys.exit('Error: no')", 1, "Error: no\n"),
        ("sys.exit(130)", 130, ""),
        ("os.kill(os.getpid(), signal.SIGKILL)", 1, "Error: the job's process was killed\n"),
    ],
)
def test_a_job_has_its_commands_surroundings_and_ending(server, tmp_path, code, status, last_words):
    started = client(code, cwd=tmp_path)
    pid, _, output = started.communicate()[0].partition(" ")
    assert (started.returncode, output) == (status, f"mine {tmp_path}\n{last_words}")
    assert int(pid) != started.pid


def test_a_job_ends_with_its_command(server):
    started, start = client("time.sleep(30)"), time.monotonic()
    started.stdout.readline()
    started.send_signal(signal.SIGKILL)
    started.communicate()  # returns once the job has let go of the stream too
    assert time.monotonic() - start < 20


def test_without_the_server_a_job_runs_by_itself(server):
    assert client("pass", "tables").communicate()[0] == "by itself\n"
    folder = Path(json.loads(os.environ[fork_server.VARIABLE])["train"]).parent
    assert folder.stat().st_mode & 0o077 == 0
    server.communicate()
    assert not folder.exists() and client("pass").communicate()[0] == "by itself\n"
