import os
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from macso.data.identity import Origin, Source, content_digest
from macso.data.prepare import prepare
from macso.data.prepared import Prepared
from macso.data.writer import Writer

os.environ.setdefault("OMP_NUM_THREADS", "1")
REAL_DATA = os.environ.get("MACSO_TEST_DATA")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


@pytest.fixture
def real_data(request):
    """A folder of real data sets and predictions; docs/development.md lists its files."""
    if not REAL_DATA:
        pytest.skip("MACSO_TEST_DATA is not set")
    return request.config.invocation_params.dir / REAL_DATA


def noisy_images(rows, classes=3, size=8, channels=3, seed=0):
    """Images whose class shows faintly as a bright row."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    images = rng.integers(0, 200, (rows, size, size, channels), np.uint8)
    images[np.arange(rows), labels * (size // classes)] += 55
    return images, labels


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with ExitStack() as closing:
        out = Writer(folder, None, None, None, closing, classes=list("abc"))
        out.add("train", *noisy_images(100))
        out.add("test", *noisy_images(30, seed=1))
        out.finish()
    return Prepared.open(folder)


def prepared_from(data_dir, kind, path, clean=None, glove=None, **options):
    """A user's copy, decoded. ``clean`` is the format and path that a shifted set belongs to."""

    def source(kind, path, **options):
        pairs = [(kind, path), ("glove", glove)][: 1 + (kind == "20newsgroups")]
        origins = [Origin(name, "", "here", file) for name, file in pairs]
        named = (replace(o, content=content_digest(o.files())) for o in origins)
        return Source(tuple(named), data_dir, **options)

    if "parent" in options:
        options["parent"] = source(*options["parent"])
    return prepare(source(kind, path, clean=clean and source(*clean), **options))


@pytest.fixture
def project(tmp_path, monkeypatch):
    from studies import Project

    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
