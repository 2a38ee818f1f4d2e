"""Tests of jobs that train several runs: how runs are packed, and that they stay independent."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from macso.config.layers import stack
from macso.launch.start import Launch

UNRULY = """
import os, signal, torch

CALLS = []  # would carry over from one run to the next in a shared process

class Unruly(torch.nn.CrossEntropyLoss):
    def __init__(self, does):
        super().__init__()
        self.does = does

    def set_epoch(self, epoch):
        if epoch and self.does == "raise":
            raise RuntimeError("a bad setting")
        if epoch and self.does == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if epoch and self.does == "hoard":
            self.hoard = torch.ones(100_000_000)

    def forward(self, logits, labels):
        CALLS.append(None)
        return super().forward(logits, labels) / len(CALLS) ** 0.5
"""


def unruly(project, *does, seeds=1, **resources):
    """Configure a search over losses that each misbehave in one of the ways in ``does``."""
    Path("unruly.py").write_text(UNRULY)
    methods = {"mine": {"loss": {"name": "unruly:Unruly", "does": list(does)}}}
    study = {"methods": "mine", "seeds": seeds}
    return project.configure(study, {"resources": resources}, methods=methods)


def test_a_run_gives_the_same_bits_alone_and_in_company(project):
    def logits(runs_per_job):
        assert unruly(project, "nothing", seeds=3, runs_per_job=runs_per_job).run() == 3
        assert project.jobs.count("train") == 3 // runs_per_job
        paths = sorted(Path("results/runs").rglob("predictions.npz"))
        found = [np.load(path)["test_logits"].tobytes() for path in paths]
        shutil.rmtree("results")
        return found

    assert logits(1) == logits(3)


def test_a_failure_or_a_crash_does_not_stop_its_neighbours(project):
    assert unruly(project, "raise", "crash", "nothing").run(fails=True) == 1
    assert project.jobs.count("train") == 1
    causes = [run["cause"] for run in project.status()["runs"]]
    assert causes == [
        "RuntimeError: a bad setting",
        "its process was killed, perhaps for lack of memory",
    ]


def test_a_runs_memory_is_its_own(project):
    assert unruly(project, "hoard", "nothing").run() == 2 and project.jobs.count("train") == 1
    records = [json.loads(content) for content in project.records().values()]
    memory = {r["training"]["loss"]["settings"]["does"]: r["cost"]["memory_bytes"] for r in records}
    assert memory["hoard"] - memory["nothing"] == pytest.approx(400e6, rel=0.1)


def packed(launch, rule="train"):
    """Return the number of runs and the minutes asked for, for each job of a rule."""
    jobs = launch.listing.jobs[rule].values()
    items = "runs" if rule == "train" else "places"
    return [(len(job.arguments[items]), job.resources["runtime"]) for job in jobs]


def test_the_time_asked_for_grows_with_the_runs(project):
    study, grid = {"methods": "mine", "seeds": 7}, {"mine": {"penalty": {"beta": [1, 5]}}}
    resources = {"resources": {"runs_per_job": 3, "runtime": 10}}
    assert packed(project.configure(study, resources).launch()) == [(2, 20), (2, 20), (3, 30)]
    project.configure(study | {"search_seeds": 1}, resources, methods=grid)
    assert packed(project.launch(), "train_winner") == [(3, 30), (3, 30)]


def test_by_default_only_short_runs_share_a_job_and_its_usual_time(project):
    study = {"methods": "nll", "seeds": 32}
    assert packed(project.configure(study).launch()) == [(16, 240), (16, 240)]
    assert set(packed(project.configure(study, {"epochs": 10**6}).launch())) == {(1, 240)}
    assert set(packed(Launch(stack("cifar10", [], {})))) == {(1, 240)}
    assert max(packed(Launch(stack("demo", [], {}))))[0] > 1
