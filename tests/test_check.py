"""Tests of `macso check`, and of the cheap checks that every start of a study makes."""

import os
import shutil
import sys
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from archives import serve
from studies import ROOT, output_of
from typer.testing import CliRunner

from macso.checks import study as checks
from macso.cli import app
from macso.study.cost import NETWORKS
from macso.system.errors import UserError


@pytest.fixture
def check(project, monkeypatch):
    """Return a function that runs `macso check` as on a machine with neither SLURM nor a GPU.

    That function returns the output, and whether the check found no problem.
    """
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def run(*arguments):
        result = CliRunner().invoke(app, ["check", *arguments])
        assert result.exception is None or isinstance(result.exception, UserError)
        return result.output, result.exception is None

    return run


def pretend_free_space(monkeypatch, size):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))


def test_the_demo_will_run_and_the_check_leaves_nothing(check):
    before = set(Path().iterdir())
    output, well = check("demo")
    assert well and output.endswith("The study should run here.\n") and "small enough" in output
    assert set(Path().iterdir()) == before


def test_a_large_study_needs_a_gpu_and_room(check, monkeypatch):
    pretend_free_space(monkeypatch, 5e9)
    output, well = check("cifar10")
    assert not well and "problem  This machine has no GPU. On one CPU core" in output
    # The study has 3.1 GB of downloads, as much again once decoded, and 860 runs of 3.5 MB.
    assert "warning  The study needs about 9.2 GB more in data_dir and results_dir" in output


def test_a_start_stops_if_the_downloads_cannot_fit(project, monkeypatch):
    pretend_free_space(monkeypatch, 100e6)
    listing = project.configure({"datasets": "cifar10"}).launch().listing
    with pytest.raises(UserError, match="has 100 MB free. Free some space"):
        checks.before_the_jobs(listing, "local", same_torch=True)


def test_a_folder_that_cannot_be_written(check):
    output, well = check("demo", "--config", "results_dir=/proc/results")
    assert not well and "problem  results_dir, /proc/results, cannot be used" in output


def test_each_mirror_is_asked_only_when_the_user_says(check, project):
    name, replies = "cifar-10-python.tar.gz", [b"once", b"twice"]
    with serve({"there": replies}) as url:
        study = {"datasets": "cifar10", "methods": "nll"}
        urls = [f"{url}/gone", f"{url}/there"]
        project.configure(study, downloads={name: {"urls": urls}}, device="cpu")
        assert check("mine.yaml")[1] and len(replies) == 2
        output, well = check("mine.yaml", "--downloads")
        assert well and "1 of 2 mirrors answer" in output and "/gone: HTTP 404" in output
        assert len(replies) == 1
        project.configure(study, downloads={name: {"urls": urls[0]}}, device="cpu")
        output, well = check("mine.yaml", "--downloads")
        assert not well and f"put it at {project.folder}/data/downloads/cifar10/{name}" in output


@pytest.mark.parametrize(
    ("target", "classes", "size"),
    [
        ("resnet:resnet56", 100, 32),
        ("resnet:resnet50_tiny", 200, 64),
        ("xray:xray_resnet50", 2, 832),
    ],
)
def test_the_guess_of_a_networks_size(target, classes, size):
    import torch

    more = {"image_size": (size, size), "weights": None} if "xray" in target else {}
    with torch.device("meta"):
        network = resolve_name(f"macso.models.{target}")(classes, 3, **more)
    parameters = sum(tensor.numel() for tensor in network.state_dict().values())
    assert NETWORKS[f"macso.models.{target}"].parameters == pytest.approx(parameters, rel=0.1)


def test_a_job_finds_its_macso_but_not_the_libraries_beside_it(tmp_path):
    """This happens if macso is installed in site-packages, and the job has a conda environment."""
    shutil.copytree(ROOT / "macso", tmp_path / "macso", ignore=shutil.ignore_patterns("*.xz"))
    (tmp_path / "pydantic.py").write_text("raise SystemExit('the outer library')")
    with (tmp_path / "macso/__init__.py").open("a") as package:
        package.write("print('the outer macso')")
    output = output_of([sys.executable, "-P", tmp_path / "macso/stages/__main__.py", "--help"])
    assert output.startswith(f"the outer macso{os.linesep}usage")
