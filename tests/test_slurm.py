"""A study through the SLURM profile, on a real one-node SLURM."""

import json
import os
import shutil
import subprocess
import sys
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


def on_slurm(command):
    if not shutil.which("slurmctld") or subprocess.call(["unshare", "--net", "--mount", "true"]):
        pytest.skip("needs SLURM and root")
    options = ["--profile", ROOT / "profiles/slurm", "--slurm-status-command", "squeue"]
    for option in ("--slurm-init-seconds-before-status-checks", "--seconds-between-status-checks"):
        options += [option, "1"]
    path = f"{Path(command[0]).parent}{os.pathsep}{os.environ['PATH']}"
    return output_of(["timeout", "500", ROOT / "tests/with-slurm", *command, *options], PATH=path)


def test_a_cancelled_job_is_retried_and_resumes(tmp_path, monkeypatch):
    (folder := tmp_path / "my study").mkdir()
    monkeypatch.chdir(folder)
    Path("own.py").write_text(CANCELS_ITSELF)
    needs = {"epochs": 4, "resources": {"threads": 2, "mem_mb": 3000, "runtime": 7}}
    project = Project(folder).configure(
        {"methods": "mine"}, needs, methods={"mine": {"loss": "own:Cancelled"}}
    )
    on_slurm(project.command())

    epochs = [line.split(maxsplit=2) for line in Path("epochs").read_text().splitlines()]
    assert [epoch for epoch, *_ in epochs] == list("1223") and len(
        {job for _, job, _ in epochs}
    ) == 2
    for asked in ("TimeLimit=00:07:00", "MinMemoryNode=3000M", "gres:gpu:1"):
        assert asked in epochs[0][2]
    (record,) = project.records().values()
    assert json.loads(record)["cost"]["threads"] == 2 and len(project.value("mine")) == 1


def test_a_search_its_winner_and_a_shifted_set_through_macso_run(project):
    study = {"methods": "mine", "seeds": 3, "search_seeds": 1}  # the seed that chose is not judged
    toy = {"shifts": {"all": "toy.npz"}, "resources": {"gpu": 0, "mem_mb": 3000}}
    grid = {"mine": {"penalty": {"beta": [1, 5]}}}
    project.configure(study, toy, methods=grid, results_dir="my results")
    output = on_slurm([sys.executable, "-m", "macso", "run", "mine.yaml"])
    assert "Findings on toy" in output and len(output.splitlines()) < 30
    assert "mine,2," in Path("my results/tiny/tables/shift.csv").read_text()
