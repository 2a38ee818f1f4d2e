"""Real Snakemake without its start-up costs, which would take most of the tests' time.

Snakemake runs in the test's process, and starts each job's real command. Two things differ from a
user's start. macso's fork server lasts for all tests of the process. And it serves every rule,
with macso's own code and the plotting libraries already loaded.
"""

import contextlib
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from macso.launch import fork_server

FILES = ("fetch", "prepare", "encode", "trial", "train", "select", "evaluate", "shift", "plan")
FILES += ("aggregate", "tables", "figures", "report", "tensorboard")  # in macso/stages
RULES = (*FILES, "weights", "encoder", "train_winner")
MODULES = (*fork_server.LIBRARIES, "torchvision", "scipy.optimize")
MODULES += ("matplotlib.backends.backend_pdf", *(f"macso.stages.{f}" for f in ("runner", *FILES)))


@cache
def server():
    """Start the server, and return the value of the variable that leads jobs to it."""
    fork_server.start(RULES, MODULES)
    return os.environ.pop(fork_server.VARIABLE)  # A test's subprocess may have edited code to run.


def snakemake(arguments):
    """Run Snakemake, and return whether it succeeded and the logs of the jobs that it ran."""
    from snakemake import cli, logging

    records, at_exit = [], []
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(sys.stderr):
        patch.setenv(fork_server.VARIABLE, server())
        patch.setattr(fork_server, "start", lambda: None)
        patch.setattr(sys.modules["snakemake.shell"], "STDOUT", subprocess.DEVNULL)
        patch.setattr(logging.logger, "filters", [lambda record: not records.append(vars(record))])
        exits = SimpleNamespace(register=lambda *call: at_exit.append(call))
        patch.setattr("macso.launch.start.atexit", exits)
        patch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ended:
            cli.main(list(map(str, arguments)))
    for function, *given in at_exit:
        function(*given)
    started = {job for r in records if r.get("event") == "job_started" for job in r["jobs"]}
    jobs = [r for r in records if r.get("event") == "job_info" and r["jobid"] in started]
    return ended.value.code == 0, [Path(log) for job in jobs for log in job["log"]]
