"""A study through the SLURM profile, on a real one-node SLURM."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from studies import ROOT, Project, output_of

pytestmark = pytest.mark.slow
CANCELS_ITSELF = """
import os, pathlib, subprocess, time, torch

class Cancelled(torch.nn.CrossEntropyLoss):
    def set_epoch(self, epoch):
        if epoch:  # not in the trial
            job = subprocess.getoutput("scontrol -o show job $SLURM_JOB_ID")
            with open("epochs", "a") as epochs:
                print(epoch, job, file=epochs)
        if epoch == 2 and not pathlib.Path("cancelled").exists():
            pathlib.Path("cancelled").touch()
            subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]])
            time.sleep(60)
"""


def test_a_cancelled_job_is_retried_and_resumes(tmp_path, monkeypatch):
    if not shutil.which("slurmctld") or subprocess.call(["unshare", "--net", "--mount", "true"]):
        pytest.skip("needs SLURM and root")
    (folder := tmp_path / "my study").mkdir()
    monkeypatch.chdir(folder)
    Path("own.py").write_text(CANCELS_ITSELF)
    needs = {"epochs": 4, "resources": {"threads": 2, "mem_mb": 3000, "runtime": 7}}
    project = Project(folder).configure(
        {"methods": "mine"}, needs, methods={"mine": {"loss": "own:Cancelled"}}
    )
    options = "--profile", ROOT / "profiles/slurm", "--slurm-status-command", "squeue"
    options += (
        "--slurm-init-seconds-before-status-checks",
        "1",
        "--seconds-between-status-checks",
        "1",
    )
    path = f"{Path(project.command()[0]).parent}{os.pathsep}{os.environ['PATH']}"
    output_of(["timeout", "500", ROOT / "tests/with-slurm", *project.command(*options)], PATH=path)

    epochs = [line.split(maxsplit=2) for line in Path("epochs").read_text().splitlines()]
    assert [epoch for epoch, *_ in epochs] == list("1223") and len(
        {job for _, job, _ in epochs}
    ) == 2
    for asked in ("TimeLimit=00:07:00", "MinMemoryNode=3000M", "gres:gpu:1"):
        assert asked in epochs[0][2]
    (record,) = project.records().values()
    assert json.loads(record)["cost"]["threads"] == 2 and len(project.value("mine")) == 1
