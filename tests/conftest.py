"""Fixtures and data that many test files share, and the option behind `make test-fast`."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from macso.data.prepare import prepare
from macso.data.prepared import Prepared
from macso.data.source import Origin, Source, content_digest
from macso.data.writer import Writer

os.environ.setdefault("OMP_NUM_THREADS", "1")
REAL_DATA = os.environ.get("MACSO_TEST_DATA")


def pytest_addoption(parser):
    parser.addoption("--no-workflows", action="store_true", help="skip tests that start Snakemake")


def pytest_collection_finish(session):
    """With --no-workflows, skip a test at the moment when it or its fixture starts Snakemake.

    The start of any other Python process counts too, since loading torch there takes seconds.

    No test needs a mark for this, so a new test cannot end up in the wrong group.
    """
    if not session.config.getoption("no_workflows"):
        return
    start_process = subprocess.Popen.__init__

    def skip(*_):
        pytest.skip("starts a workflow, or another Python")

    def start_unless_workflow(process, args, *others, **options):
        command = " ".join(map(str, args)) if isinstance(args, list | tuple) else str(args)
        if command.startswith(sys.executable) or re.search(r"(^|/)(snakemake|macso)( |$)", command):
            skip()
        start_process(process, args, *others, **options)

    patch = pytest.MonkeyPatch()
    patch.setattr(subprocess.Popen, "__init__", start_unless_workflow)
    patch.setattr("snakemake.cli.main", skip)
    session.config.add_cleanup(patch.undo)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


@pytest.fixture
def real_data(request):
    """Return the folder of real data sets and predictions that docs/development.md describes."""
    if not REAL_DATA:
        pytest.skip("MACSO_TEST_DATA is not set")
    return request.config.invocation_params.dir / REAL_DATA


def noisy_images(rows, classes=3, size=8, channels=3, seed=0):
    """Return noisy images and their labels. The class shows faintly as a bright row."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    images = rng.integers(0, 200, (rows, size, size, channels), np.uint8)
    images[np.arange(rows), labels * (size // classes)] += 55
    return images, labels


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """Return a prepared data set of 100 training images and 30 test images in three classes."""
    folder = tmp_path_factory.mktemp("prepared")
    with ExitStack() as closing:
        out = Writer(folder, None, None, None, closing, classes=list("abc"))
        out.add("train", *noisy_images(100))
        out.add("test", *noisy_images(30, seed=1))
        out.finish()
    return Prepared.open(folder)


def prepared_from(data_dir, kind, path, clean=None, glove=None, **options):
    """Prepare a user's copy of a data set, whose format is ``kind``.

    For a shifted set, ``clean`` is the format and the path of the data set that it belongs to.
    """

    def source(kind, path, **options):
        origins = [Origin(kind, "", "here", path)]
        if kind == "20newsgroups":
            origins.append(Origin("glove", "", "here", glove))
        named = (replace(o, content=content_digest(o.files())) for o in origins)
        return Source(tuple(named), data_dir, **options)

    if "parent" in options:
        options["parent"] = source(*options["parent"])
    return prepare(source(kind, path, clean=clean and source(*clean), **options))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Return the usual tiny study, not yet run, and make its folder the working directory."""
    from studies import Project

    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


class SharedStudy:
    """A study that is run once, by ``run(project)``, and then copied for each test that needs it.

    Every copy lies where the study was run. Some of its files are named by absolute paths, so a
    copy elsewhere would keep its trainings but no longer count as up to date.
    """

    def __init__(self, tmp_path_factory, run):
        from studies import Project

        self.folder = tmp_path_factory.mktemp("study")
        with chdir(self.folder):
            self.project = Project(self.folder)
            run(self.project)
        self.original = self.folder.rename(self.folder.with_suffix(".original"))

    def copy(self, monkeypatch):
        """Return a fresh copy of the study, and make its folder the working directory."""
        shutil.rmtree(self.folder, ignore_errors=True)
        monkeypatch.chdir(shutil.copytree(self.original, self.folder))
        return deepcopy(self.project)


@pytest.fixture(scope="session")
def usual_study(tmp_path_factory):
    return SharedStudy(tmp_path_factory, lambda project: project.run())


@pytest.fixture
def finished_project(usual_study, monkeypatch):
    """Return what `project` is after `project.run()`, without running the study again."""
    return usual_study.copy(monkeypatch)
