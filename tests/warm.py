"""Real Snakemake without its start-up costs, which would take most of the tests' time.

Snakemake runs in this process and schedules as ever. Only the start of a job's command differs:
its process is forked from a server that has the large libraries loaded.
"""

import contextlib
import multiprocessing
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from macso.stages.runner import do_job

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *("torch._dynamo", "torchvision", "safetensors.torch", "scipy.optimize", "pandas"),
        *("jinja2", "matplotlib.figure", "matplotlib.backends.backend_pdf", "pytest"),
        *(
            "macso.launch.start",
            "macso.stages.train",
            "macso.stages.evaluate",
            "macso.stages.report",
        ),
    ]
)


def _job(arguments, log, variables):
    os.environ.update(variables)
    with Path(log).open("w") as stream:
        os.dup2(stream.fileno(), 1), os.dup2(stream.fileno(), 2)
    do_job(arguments)


class _Process:
    """Stands in for `Popen`. Starting a process polls the others, so threads must take turns."""

    turn = threading.Lock()

    def __init__(self, *arguments):
        self.process = SERVER.Process(target=_job, args=arguments)
        with self.turn:
            self.process.start()

    def wait(self):
        while True:
            with self.turn:
                if self.process.exitcode is not None:
                    return self.process.exitcode
            time.sleep(0.005)


def snakemake(arguments):
    """Returns whether it succeeded, and the logs of the jobs that it ran."""
    import snakemake.cli

    logs, at_exit = [], []

    def start(command, env, **_):
        words = shlex.split(command.partition("/stages/__main__.py ")[2])
        given = [os.path.expandvars(words[0]), *words[1 : words.index("2>&1")]]
        logs.append(Path(words[-1]))
        return _Process(given, words[-1], env)

    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(sys.stderr):
        faster = SimpleNamespace(**vars(subprocess) | {"Popen": start})
        patch.setattr(sys.modules["snakemake.shell"], "sp", faster)
        patch.setattr(
            "macso.launch.start.atexit", SimpleNamespace(register=lambda *c: at_exit.append(c))
        )
        patch.setattr("macso.launch.warm.start", lambda: None)
        patch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ended:
            snakemake.cli.main(list(map(str, arguments)))
    for function, *given in at_exit:
        function(*given)
    return ended.value.code == 0, logs
