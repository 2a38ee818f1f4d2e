"""Tests of the rules: which jobs a change reruns when a table is the target."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import archives
import numpy as np
import pytest
from conftest import SharedStudy
from studies import ROOT, output_of

TABLE = "results/tiny/tables/test.csv"
STAGES = {"train", "select", "train_winner", "evaluate", "shift", "aggregate", "tables"}


def searched(project, betas=(1, 30), **toy):
    """Configure a study with a grid, three seeds and a shifted set, which uses every stage."""
    study = {"seeds": 3, "search_seeds": 1}
    grid = {"mine": {"penalty": {"beta": list(betas)}}}
    return project.configure(study, {"shifts": {"all": "toy.npz"}} | toy, methods=grid)


@pytest.fixture(scope="module")
def searched_study(tmp_path_factory):
    def run(project):
        assert searched(project).run(TABLE) == 3 + 2 + 2 and set(project.jobs) >= STAGES
        assert "figures" not in project.jobs
        project.first = Path(TABLE).read_text()

    return SharedStudy(tmp_path_factory, run)


@pytest.fixture
def finished(searched_study, monkeypatch):
    """Return the study of `searched` after it has made its table, whose text is `first`."""
    return searched_study.copy(monkeypatch)


def rebuilt(project):
    """Return whether the last run made the table again, with the same text as at first."""
    return "tables" in project.jobs and Path(TABLE).read_text() == project.first


def test_nothing_changed_is_no_job_even_without_the_data(finished):
    assert finished.run(TABLE) == 0 and finished.jobs == []
    shutil.rmtree("data"), shutil.rmtree(".snakemake")
    assert finished.run(TABLE) == 0 and finished.jobs == []


def test_the_table_follows_a_grid_there_and_back(finished):
    assert searched(finished, (3, 30)).run(TABLE) in (1, 3)
    assert Path(TABLE).read_text() != finished.first and finished.jobs.count("evaluate") == 1
    assert searched(finished).run(TABLE) == 0 and rebuilt(finished)
    assert len(list(Path("results/tiny/experiments").iterdir())) == 2


def test_forcing_trains_nothing_and_needs_no_data(finished):
    shutil.rmtree("data")
    assert finished.run(TABLE, "--forcerun", "evaluate") == 0 and rebuilt(finished)
    assert finished.jobs.count("evaluate") == 2 and "train" not in finished.jobs
    assert finished.run(TABLE, "--forceall") == 0 and rebuilt(finished)
    assert set(finished.jobs) >= STAGES and not Path("data").exists()


def test_a_deleted_run_is_trained_again(finished):
    (selection,) = Path("results/tiny/experiments").glob("toy-mine-*/selection.json")
    (best, _), _ = json.loads(selection.read_text())["search"]["ranking"]
    assert best == finished.table("tables/selection.csv")[1]["Selected"]
    for pattern in ("focal+macso/s0-*", "focal+macso-beta30/s0-*", "focal+macso*/s2-*"):
        shutil.rmtree(next(Path("results/runs").glob(f"*/{pattern}")))
        assert finished.run(TABLE) == 1 and rebuilt(finished)


def test_the_runs_alone_are_enough_however_they_are_packed(finished):
    shutil.rmtree("results/tiny"), shutil.rmtree("data"), shutil.rmtree(".snakemake")
    assert finished.run(TABLE) == 0 and rebuilt(finished)
    assert searched(finished, resources={"runs_per_job": 1}).run(TABLE) == 0 and rebuilt(finished)
    assert not Path("data").exists()


def test_a_selection_is_not_used_with_data_that_has_moved(project):
    searched(project).run("--until", "select")
    Path("data").rename("elsewhere")
    project.options = {"data_dir": "elsewhere"}
    assert project.run(TABLE) == 2


def test_a_dry_run_shows_the_work_and_leaves_the_report(finished, capfd):
    searched(finished, (3, 30)).run(TABLE, "-n")
    assert re.search(r"(?m)^train +1$", "".join(capfd.readouterr()))
    assert Path(TABLE).read_text() == finished.first
    assert searched(finished).run(TABLE) == 0 and finished.jobs == []


def test_a_report_of_another_config_is_not_taken_for_this_ones(finished):
    finished.configure({"methods": "nll"}).macso("report", "mine.yaml")
    assert Path(TABLE).read_text() != finished.first
    assert searched(finished).run(TABLE) == 0 and rebuilt(finished)


def test_a_renamed_table_leaves_no_old_file_and_spares_the_users(project):
    project.configure(tables={"old": {"kind": "cost"}}).run()
    Path("results/tiny/tables/notes.md").touch()
    project.configure(tables={"new": {"kind": "cost"}}).run()
    names = {path.name for path in Path("results/tiny/tables").iterdir()}
    assert {"new.tex", "notes.md"} <= names and "old.tex" not in names
    assert project.jobs == ["aggregate", "figures", "plan", "report", "tables"]


def test_a_failed_download_blocks_only_its_own_data_set(project):
    with archives.serve({}) as url:
        downloads = {"cifar-10-python.tar.gz": {"urls": f"{url}/gone"}}
        project.configure({"datasets": ["cifar10", "toy"], "shift": False}, downloads=downloads)
        assert project.run(TABLE, fails=True) == 2
    assert "could not download cifar-10-python.tar.gz" in project.output
    assert project.jobs.count("evaluate") == 2 and not Path(TABLE).exists()


def test_a_download_that_was_put_in_place_is_checked_and_never_deleted(project):
    name, content = "cifar-10-python.tar.gz", archives.tar(archives.cifar10(), "gz")
    (path := Path("data/downloads/cifar10", name)).parent.mkdir(parents=True)
    path.write_bytes(content[:-1])
    with archives.serve({}) as url:
        downloads = {name: {"urls": f"{url}/gone", "checksum": archives.checksum(content)}}
        small = {"cifar10": {"model": "mlp", "epochs": 1}}
        study = {"datasets": "cifar10", "methods": "nll"}
        project.configure(study, downloads=downloads, datasets=small)
        assert project.run(fails=True) == 0 and "could not download" in project.output
        path.write_bytes(content)
        assert project.run("--forceall") == 1 and "fetch" in project.jobs
    assert path.read_bytes() == content


def test_a_broken_shifted_set_blocks_only_shift(project):
    np.savez("odd.npz", x=np.zeros((4, 8, 8, 3), np.uint8), y=[7, 7, 7, 7])
    assert project.configure(toy={"shifts": {"odd": "odd.npz"}}).run(fails=True) == 2
    assert project.jobs.count("evaluate") == 2 and "shift" not in project.jobs


def test_the_graph_the_summary_and_the_report_show_a_finished_study(project):
    searched(project).options = {"figures": {"errors": {"kind": "errors"}}}
    project.run()
    command = project.command("--config", 'figures={"errors": {"kind": "errors"}}')
    stages = STAGES | {"figures", "report"}
    assert stages <= set(re.findall(r'label = "([a-z_]+)', output_of([*command, "--dag"])))
    lines = [line.split("\t") for line in output_of([*command, "--summary"]).splitlines()]
    rows = [line for line in lines if line[0].startswith("results/")]
    assert stages <= {row[2] for row in rows} and {row[-1] for row in rows} == {"no update"}
    output_of([*command, "--report", "all.zip"])
    names = {Path(name).name for name in zipfile.ZipFile("all.zip").namelist()}
    assert {"errors-toy.png", "errors-toy.pdf", "test.csv", "report.html"} <= names


def test_a_figure_with_nothing_to_show_says_so_and_stays_off_the_page(project):
    figures = {"terms": {"kind": "penalty"}, "errors": {"kind": "errors"}}
    project.configure(methods={"mine": {"penalty": "mbls"}}, figures=figures).run()
    assert Path("results/tiny/figures/terms-toy.png").exists()
    assert "errors-toy" in project.page() and "terms-toy" not in project.page()


MODULES = """
module macso:
    snakefile: {home!r}
    config: {{"study": "demo", "results_dir": "out", **{smaller!r}}}

use rule * from macso as macso_*

rule mine:
    default_target: True
    input: "out/demo/tables/test.csv"
    output: "copy.csv"
    shell: "cp {{input}} {{output}}"
"""


@pytest.mark.slow
def test_another_workflow_can_use_this_one_as_a_module(project):
    smaller = {
        "studies": {"demo": {"methods": ["nll"], "seeds": 1, "shift": False}},
        "datasets": {"fashion-mini": {"epochs": 2}},
    }
    Path("Snakefile").write_text(MODULES.format(home=str(ROOT / "Snakefile"), smaller=smaller))
    command = [sys.executable, "-m", "snakemake", "--cores", "2", "--rerun-triggers", "mtime"]
    assert "Study demo needs 1 training (of 1)" in output_of(command)
    assert "fashion-mini,nll,1," in Path("copy.csv").read_text()
    assert "Nothing to be done" in output_of(command)


NEW_METRIC = """
def top_confidence(probs, labels):
    return probs.max(1).mean()
"""
NEW_CALIBRATOR = """
from dataclasses import dataclass
import numpy as np

@dataclass
class Uniform:
    def fit(self, logits, labels):
        return self

    def predict_proba(self, logits):
        return np.full(np.shape(logits), 1 / np.shape(logits)[1])
"""


def test_a_new_metric_and_a_new_calibrator_are_a_file_and_a_line_each(finished_project):
    project = finished_project
    home = project.own_checkout().home / "macso"
    (home / "metrics/confidence.py").write_text(NEW_METRIC)
    line = '"top": Metric("macso.metrics.confidence:top_confidence", Unit("Top", "%", 100)),'
    project.edit("macso/evaluation/metrics.py", "\nMETRICS = {", "\nMETRICS = {" + line)
    (home / "posthoc/uniform.py").write_text(NEW_CALIBRATOR)
    line = '"uniform": Calibrator("macso.posthoc.uniform:Uniform", "nothing known"),'
    project.edit("macso/evaluation/calibrators.py", "CALIBRATORS = {", "CALIBRATORS = {" + line)
    view = {"kind": "metrics", "metrics": "top", "calibrators": "uniform"}
    assert project.configure({"calibrators": "uniform"}, tables={"new": view}).snakemake() == 0
    row = project.table("tables/new.csv")[0]
    assert (row["Method"], row["Top (%)"]) == ("nll + nothing known", "33.3333")
    assert "top" in {row["metric"] for row in project.table("comparisons.csv")}
