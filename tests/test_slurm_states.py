"""What the executor makes of SLURM's answers. Stand-ins print the strings of SLURM 22.05."""

import asyncio
import os
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from macso.launch import slurm


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Return a function that tells what becomes of job 7, given what squeue and sacct print.

    None makes that command fail. test_snakemake_internals.py checks that the real executor has the
    attributes which are set here.
    """
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(plugin.Executor, "__init__", lambda *_: None)
    monkeypatch.setattr(plugin.Executor, "run_job", submit := Mock())
    executor, events = slurm.Executor(None, None), Mock()
    vars(executor).update(
        run_uuid="run",
        logger=Mock(),
        workflow=Mock(scheduler=events),
        _submitted_job_clusters=set(),
        _failed_nodes=set(),
        report_job_success=events.success,
        report_job_error=events.error,
    )

    async def still_active(infos):
        return [info async for info in executor.check_active_jobs(infos)]

    def once(squeue, sacct, attempt=1):
        for name, text in {"squeue": squeue, "sacct": sacct, "scancel": ""}.items():
            script = "exit 1" if text is None else f"echo '{text}'"
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n"), (tmp_path / name).chmod(0o755)
        job = SimpleNamespace(attempt=attempt, restart_times=2, log=[tmp_path / "log"])
        info = SubmittedJobInfo(job, "7", {"slurm_logfile": Path("7.log")})
        if asyncio.run(still_active([info])):
            return "waits"
        return "submitted" if submit.called else events.method_calls[-1][0]

    once.executor = executor
    return once


@pytest.mark.parametrize(
    ("squeue", "sacct", "outcome"),
    [
        ("7|RUNNING", None, "waits"),
        ("7|PENDING", "7|PREEMPTED", "waits"),  # SLURM has requeued it
        ("7|COMPLETING", "7|CANCELLED by 1000", "waits"),
        ("", "7|COMPLETED", "success"),
        ("", None, "success"),  # no accounting: Snakemake looks for its outputs
        ("", "7|CANCELLED by 1000", "error_callback"),
        (None, "7|CANCELLED by 1000", "error_callback"),
        ("7|TIMEOUT", None, "error_callback"),
        ("", "7|NODE_FAIL", "error_callback"),
        ("", "7|PREEMPTED", "submitted"),
        (None, None, "waits"),
    ],
)
def test_each_state(look, squeue, sacct, outcome):
    assert look(squeue, sacct) == outcome


@pytest.mark.parametrize(
    ("state", "words"), [("TIMEOUT", "`runtime`"), ("OUT_OF_MEMORY", "mem_mb")]
)
def test_the_last_try_leaves_its_remedy_in_the_log(look, tmp_path, state, words):
    (tmp_path / "log").write_text("epoch 3/9")
    assert look("", f"7|{state}", attempt=3) == "error"
    progress, error = (tmp_path / "log").read_text().splitlines()
    assert progress == "epoch 3/9" and error.startswith("Error: ") and words in error


def test_nothing_is_waited_for_for_ever(look, monkeypatch):
    assert look("", "7|RUNNING") == "waits"
    monkeypatch.setattr(slurm, "ACCOUNTING_LAG", 0), monkeypatch.setattr(slurm, "PATIENCE", 0)
    assert look("", "7|RUNNING") == "success"
    with pytest.raises(plugin.WorkflowError, match="SLURM has not answered"):
        look(None, None)


def test_a_failed_node_is_avoided_by_later_jobs(look, tmp_path):
    # The shell sees the options that sacct is given.
    answer = """'$(case "$*" in *NodeList*) echo node3;; *) echo "7|NODE_FAIL";; esac)'"""
    assert look("", answer) == "error_callback"
    assert look.executor._failed_nodes == {"node3"}
