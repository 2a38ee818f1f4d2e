"""Through real Snakemake: a change reruns what it changes, and nothing else."""

import shutil
import sys
from pathlib import Path

import pytest
from studies import ROOT, output_of


def test_changes_of_the_config(project):
    assert project.snakemake() == 2
    first = project.table("metrics.csv"), project.table("tables/test.csv")
    nll, mine = project.value("nll"), project.value("mine")
    assert project.output.splitlines()[-1] == f"Report: {project.folder}/results/tiny/report.html"

    assert project.snakemake() == 0 and "Nothing to be done" in project.output
    assert project.output.splitlines()[-1].startswith("Report: ")

    shutil.rmtree(".snakemake"), shutil.rmtree("data")
    assert project.configure(methods={"mine": {"penalty": {"beta": 5}}}).run() == 1
    assert project.value("nll") == nll and project.value("mine") != mine
    assert project.table("tables/test.csv") != first[1]

    assert project.configure().run() == 0
    assert (project.table("metrics.csv"), project.table("tables/test.csv")) == first

    renamed = {"yours": {"base": "mine"}}
    assert project.configure({"methods": ["nll", "yours"]}, methods=renamed).run() == 0
    assert (project.value("yours"), project.value("mine")) == (mine, [])

    assert project.run("--forceall") == 0
    project.snakemake("--report", "workflow.html")
    assert "report.html" in Path("workflow.html").read_text()


@pytest.mark.slow
def test_changes_of_the_code(project):
    assert project.configure(figures={"reliability": {"kind": "reliability"}}).run() == 2
    assert project.own_checkout().snakemake() == 0
    nll, mine, brier = project.value("nll"), project.value("mine"), project.value("nll", "brier")

    project.edit("macso/losses/focal.py", "log_p: -(", "log_p: -3 * (")
    assert project.snakemake() == 1
    assert project.value("nll") == nll and project.value("mine") != mine

    project.edit("macso/losses/focal.py", "log_p: -3 * (", "log_p: -(")
    project.edit("macso/training/loop.py", "The one training loop", "The loop")
    project.edit("macso/training/history.py", "s an epoch", "s per epoch")
    project.edit("macso/metrics/scores.py", "error, error)", "2 * error, error)")
    assert project.snakemake() == 0
    assert project.value("mine") == mine and project.value("nll", "brier") == [2 * brier[0]]

    before = (figure := Path("results/tiny/figures/reliability-toy.png")).read_bytes()
    project.edit("macso/report/figures/reliability.py", '"Accuracy"', '"Share right"')
    assert project.snakemake() == 0 and figure.read_bytes() != before


def test_a_damaged_source_stops_before_any_of_its_trainings(project):
    Path("bad.npz").write_bytes(Path("toy.npz").read_bytes()[:999])
    project.configure({"datasets": ["bad"]}, datasets={"bad": {"source": "bad.npz"}})
    assert project.snakemake(fails=True) == 0
    assert "datasets.bad.source: " in project.output and "Traceback" not in project.output


def test_a_mistake_is_one_line(project):
    project.configure(toy={"epoch": 3})
    expected = "mine.yaml: datasets.toy: unknown setting 'epoch'. Did you mean 'epochs'?"
    project.snakemake(fails=True)
    for output in (project.output, project.macso("run", "mine.yaml", "--cores", "1", fails=True)):
        assert expected in output and "Traceback" not in output


@pytest.mark.slow
def test_the_paper_plans_offline_and_says_its_cost(project):
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-nq", "rules", "-c8"]
    output = output_of(command, CUDA_VISIBLE_DEVICES="")
    assert "5,750 trainings" in output and "10.6 GB of downloads" in output
    assert "would take years" in output and "study=demo" in output
    assert not Path("data").exists() and not Path("results").exists()


@pytest.mark.parametrize("command", ["--help", "plan mine.yaml", "report mine.yaml", "run demo -n"])
def test_torch_is_not_imported(project, command):
    output = output_of(
        [sys.executable, "-m", "macso", *command.split()], PYTHONPROFILEIMPORTTIME="1"
    )
    assert "| typer\n" in output.replace("  ", "") and " torch\n" not in output
