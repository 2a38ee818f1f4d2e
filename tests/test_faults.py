"""Faults end in a right result or a clear message, and harm no finished run."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydantic_core import to_json
from studies import Project, output_of

from macso.config.layers import stack
from macso.launch.job_specs import read_job
from macso.launch.start import Launch
from macso.stages.runner import do_job
from macso.system.errors import UserError

GATED = """
import os, pathlib, time, torch

class Gated(torch.nn.CrossEntropyLoss):
    def set_epoch(self, epoch):
        if epoch == 1:
            with open("visits", "a") as visits:
                print(os.getpid(), file=visits)
            while not pathlib.Path("open").exists():
                time.sleep(0.05)
"""


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def job_commands(project, rule):
    """Start the workflow without running any job, and return the arguments of a rule's jobs."""
    launch = project.launch()
    launch.save_job_specs()
    return [[str(launch.specs_file), rule, name] for name in launch.jobs[rule]]


def test_a_job_reads_no_other_jobs_arguments(project):
    file, rule, name = job_commands(project, "prepare")[0]
    spec, lines = read_job(Path(file), rule, name), Path(file).read_bytes().splitlines()
    others = [line if line == to_json(spec) else b"?" * len(line) for line in lines[2:]]
    Path(file).write_bytes(b"\n".join(lines[:2] + others))
    assert read_job(Path(file), rule, name) == spec


def test_a_full_disk_is_explained_and_the_run_goes_on_later(project, monkeypatch):
    project.configure({"methods": ["nll"]}, {"epochs": 3}).run()
    finished, calls = project.records(), []

    def fsync(_):
        calls.append(None)
        if len(calls) == 3:  # the second checkpoint
            raise OSError(errno.ENOSPC, "No space left on device")

    _, mine = job_commands(project.configure(toy={"epochs": 3}), "train")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="the disk is full"):
        patch.setattr(os, "fsync", fsync)
        patch.setattr("macso.training.run.SECONDS_BETWEEN_CHECKPOINTS", 0)
        do_job(mine)
    (failed,) = project.status()["runs"]
    assert failed["state"] == "failed" and "the disk is full" in failed["cause"]
    assert not list(Path(failed["folder"]).glob("*.partial"))
    assert project.run() == 1 and finished.items() <= project.records().items()
    resumed = project.value("mine")
    shutil.rmtree("results")
    assert project.run() == 2 and project.value("mine") == resumed


@pytest.mark.parametrize(
    ("pattern", "trainings"),
    [
        ("runs/*/nll/*/run.json", 1),
        ("runs/*/nll/*/predictions.npz", 1),
        ("runs/*/nll/*/weights.safetensors", 1),
        ("runs/*/nll/*/evaluation-*.json", 0),
        ("runs/sources/*", 0),
        ("tiny/metrics.csv", 0),
        ("tiny/tables/test.csv", 0),
        ("tiny/trainings/toy-nll-*", 0),
        ("tiny/experiments/toy-nll-*/selection.json", 0),
        ("tiny/experiments/toy-nll-*/scores.csv", 0),
    ],
)
def test_a_truncated_file_is_made_again(finished_project, pattern, trainings):
    project = finished_project
    before, (path,) = project.table("metrics.csv"), Path("results").glob(pattern)
    assert not Launch(project.layers()).outdated
    os.truncate(path, path.stat().st_size // 2)
    only_a_cache = "sources" in pattern or "evaluation" in pattern
    assert Launch(project.layers()).outdated != only_a_cache
    options = ["--forcerun", "evaluate"] if only_a_cache else []
    assert project.run(*options) == trainings and project.table("metrics.csv") == before
    assert len(project.table("tables/test.csv")) == 2
    assert len(list(path.parent.glob("damaged-*/run.json"))) == trainings


def test_a_run_of_a_later_format_is_left_alone(finished_project):
    project = finished_project
    next(iter(project.records())).write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        project.launch()
    assert project.run(fails=True) == 0


def test_a_changed_source_retrains_and_a_moved_one_does_not(finished_project):
    project = finished_project
    before = project.value("nll")
    project.save_data(seed=1)
    assert project.run() == 2 and project.value("nll") != before
    project.save_data(seed=0)
    Path("toy.npz").rename("moved.npz")
    assert project.configure(toy={"source": "moved.npz"}).run() == 0
    assert project.value("nll") == before


def test_a_source_that_is_gone_is_not_taken_for_another_of_its_name(project):
    (folder := project.folder / "other").mkdir()
    (other := Project(folder)).save_data(seed=1)
    mine = project.plan().experiments[0].search_runs[0].folder
    assert Launch(stack(str(other.file), [], {})).plan.experiments[0].search_runs[0].folder != mine
    Path("toy.npz").unlink()
    assert project.plan().experiments[0].search_runs[0].folder == mine


def test_a_source_that_changes_while_jobs_wait_is_refused(project):
    (job,) = job_commands(project, "prepare")
    project.save_data(seed=1)
    with pytest.raises(SystemExit, match="changed after the study was started"):
        do_job(job)


def test_copied_results_rebuild_their_tables_without_the_data(
    project, tmp_path_factory, monkeypatch
):
    project.configure({"shift": True}).run()
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("elsewhere"))
    elsewhere = Project(folder).configure({"shift": True})
    Path("toy.npz").unlink()
    shutil.copytree(project.folder / "results/runs", "results/runs", copy_function=shutil.copyfile)
    assert elsewhere.run() == 0 and not Path("data").exists()
    assert elsewhere.table("metrics.csv") == project.table("metrics.csv")
    elsewhere.configure({"seeds": 2}).snakemake(fails=True)
    assert "toy.npz does not exist" in elsewhere.output and "Traceback" not in elsewhere.output


def test_edits_while_a_job_waits(project):
    Path("gated.py").write_text(GATED), Path("open").touch()
    project.configure(methods={"mine": {"loss": "gated:Gated"}})
    do_job(*job_commands(project, "prepare"))
    start, (nll, mine) = [sys.executable, "-m", "macso.stages"], job_commands(project, "train")
    project.configure(toy={"epochs": 1})
    Path("gated.py").write_text(GATED + "EDITED = True")
    assert "no longer part of the study" in output_of([*start, *mine], fails=True)
    output_of([*start, *nll])  # the config of its launch, in that config's folder
    (record,) = project.records().values()
    assert json.loads(record)["training"]["recipe"]["epochs"] == 2
    assert project.status()["finished"] == 0


def test_a_start_with_another_config_leaves_the_first_ones_files_and_takes_the_report(
    finished_project,
):
    project = finished_project
    (aggregate,), before = (
        job_commands(project, "aggregate"),
        set(Path().glob("results/tiny/exp*/*")),
    )
    project.configure({"methods": "nll", "seeds": 2}).run()
    assert before < set(Path().glob("results/tiny/exp*/*"))
    with pytest.raises(SystemExit, match="started again with another config"):
        do_job(aggregate)


@pytest.mark.slow
def test_an_orphaned_job_and_a_second_study_share_one_training(project):
    Path("gated.py").write_text(GATED)
    own = {"methods": {"mine": {"loss": "gated:Gated"}}, "study": "tiny"}
    other = {"other": {"datasets": "toy", "methods": "mine", "seeds": 1}}
    project.configure({"methods": ["mine"]}, studies=other, **own)
    with Path("log").open("w") as log:
        first = subprocess.Popen(project.command(), stdout=log, stderr=log)
        try:
            wait_for(Path("visits").exists)
            first.send_signal(signal.SIGKILL), first.wait()
            assert project.status()["runs"][0]["cause"] == "1 of 2 epochs are done"
            commands = project.command(), project.command("--config", "study=other")
            later = [subprocess.Popen(command, stdout=log, stderr=log) for command in commands]
            wait_for(lambda: Path("log").read_text().count("Waiting for another process") == 2)
        finally:
            Path("open").touch()
        assert [process.wait() for process in later] == [0, 0], Path("log").read_text()
    assert len(Path("visits").read_text().split()) == 1
    assert project.table("metrics.csv") == project.table("metrics.csv", "other") != []


def test_a_failing_run_is_listed_and_the_rest_complete(project):
    Path("gated.py").write_text(GATED.replace('with open("visits", "a")', "with 1 / 0"))
    project.run()
    project.configure({"seeds": 2}, methods={"mine": {"loss": "gated:Gated"}})
    assert project.run(fails=True) == 1
    failed = project.status()["runs"]
    assert [run["cause"] for run in failed] == ["ZeroDivisionError: division by zero"] * 2
    assert "gated.py" in Path(failed[0]["log"]).read_text()
    assert not Path("results/tiny/metrics.csv").exists()  # it was of another config


def test_odd_names_stay_text(tmp_path, monkeypatch):
    odd = """a b 'c' "d" $HOME $(touch hacked) é"""
    (folder := tmp_path / odd).mkdir()
    monkeypatch.chdir(folder)
    project = Project(folder).own_checkout()
    study = {"../up": {"datasets": "toy", "methods": odd, "seeds": 1}}
    project.configure(
        results_dir=odd, data_dir=odd, study="../up", studies=study, methods={odd: {}}
    )
    project.snakemake()
    page = Path(project.output.splitlines()[-1].removeprefix("Report: "))
    assert page.is_file() and page.parents[1] == folder / odd
    assert not list(tmp_path.rglob("hacked"))
