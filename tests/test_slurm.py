"""Studies through the shipped profile, on a real one-node SLURM. Only the polling is quicker."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from studies import ROOT, Project, output_of

pytestmark = pytest.mark.slow
MACSO = [sys.executable, "-m", "macso"]
PROFILE = ["--profile", ROOT / "profiles/slurm", "--seconds-between-status-checks", "1"]
UNLUCKY = """
import os, pathlib, subprocess, time, torch

FAULTS = {
    2: "scancel $SLURM_JOB_ID",
    3: "env -i PATH=$PATH sbatch -A root -p urgent -c 4 -o /dev/null --wrap true",
}

class Unlucky(torch.nn.CrossEntropyLoss):
    def __init__(self, luck):
        super().__init__()
        self.luck = luck

    def set_epoch(self, epoch):
        if epoch and not self.luck and not pathlib.Path("done").exists():  # not in the trial
            time.sleep(1)  # A quicker epoch would get no checkpoint.
            job = subprocess.getoutput("scontrol -o show job $SLURM_JOB_ID")
            with open("epochs", "a") as epochs:
                print(epoch, job, file=epochs)
            if epoch in FAULTS and not (once := pathlib.Path(f"fault-{epoch}")).exists():
                once.touch()
                subprocess.run(FAULTS[epoch], shell=True, check=True)
                time.sleep(60)
            if epoch == 3:
                pathlib.Path("done").touch()
"""


def on_slurm(script, *arguments, fails=False, **variables):
    programs = "slurmctld", "slurmdbd", "mariadbd"
    if not all(map(shutil.which, programs)) or subprocess.call(["unshare", "-nm", "true"]):
        pytest.skip("needs SLURM, MariaDB and root")
    command = ["timeout", "500", ROOT / "tests/with-slurm", "bash", "-c", script, "-", *arguments]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return output_of(command, fails, PATH=path, **variables)


def test_a_study_outlasts_a_scancel_a_preemption_and_a_limit_of_two_jobs(tmp_path, monkeypatch):
    (folder := tmp_path / "my study").mkdir()
    monkeypatch.chdir(folder)
    Path("own.py").write_text(UNLUCKY)
    needs = {"threads": 2, "mem_mb": 3000, "runtime": 7, "runs_per_job": 1}
    project = Project(folder).configure(
        {"methods": "mine", "seeds": 2, "search_seeds": 1},
        {"epochs": 4, "resources": needs, "shifts": {"all": "toy.npz"}},
        methods={"mine": {"loss": {"name": "own:Unlucky", "luck": [0, 1, 2]}}},
        device="cpu",
    )
    output = on_slurm(
        '"$@" && sacct -nXP -S today -o State >states',
        *[*MACSO, "run", "mine.yaml", *PROFILE, "--default-resources", "slurm_account=lab"],
        ACCOUNTING="1",
    )

    assert {"CANCELLED by 0", "PREEMPTED"} <= set(Path("states").read_text().splitlines())
    for note in ("takes no more jobs", "ended as CANCELLED", "preempted a job", "Findings on toy"):
        assert output.count(note) == 1, output
    assert "Error" not in output and len(output.splitlines()) < 35
    epochs = [line.split(maxsplit=2) for line in Path("epochs").read_text().splitlines()]
    assert [epoch for epoch, *_ in epochs] == list("12233")
    assert len({job for _, job, _ in epochs}) == 3
    for asked in ("TimeLimit=00:07:00", "MinMemoryNode=3000M", "Account=lab"):
        assert asked in epochs[0][2]
    threads = [json.loads(record)["cost"]["threads"] for record in project.records().values()]
    assert threads == [2] * 4 and project.table("tables/shift.csv")


def test_without_accounting_an_unusable_gpu_and_a_refusal_end_with_their_causes(project):
    huge = {"base": "toy", "epochs": 1, "resources": {"mem_mb": 99_000}}
    project.configure({"methods": "nll", "datasets": ["toy", "huge"]}, datasets={"huge": huge})
    script = 'macso check mine.yaml >checked; "$@"'
    output = on_slurm(script, *MACSO, "run", "mine.yaml", *PROFILE, "--retries", "0", fails=True)
    assert "cannot use the GPU" in output and "set `device: cpu`" in output  # a pretend one
    assert "SLURM refused a job" in output and "Memory specification" in output
    assert not project.records()
    checked = Path("checked").read_text()
    assert "would take a job with --cpus-per-task=1 --mem=8000" in checked and "--gpus=1" in checked
    assert "would refuse a job with --cpus-per-task=1 --mem=99000" in checked
