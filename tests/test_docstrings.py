"""Every public name has an example in its docstring, and every example gives what it shows."""

import doctest
import inspect
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import macso
from macso import conformal, losses, metrics, posthoc
from macso.deploy.manifest import Manifest
from macso.deploy.model import Model

STORED_MODEL = Path(__file__).with_name("stored") / "model-1"


def public_api():
    """Return the exported names, and the public methods of calibrators and of a loaded model."""
    api = {"load": macso.load, "fit": macso.fit}
    for package in (conformal, losses, metrics, posthoc):
        api |= {name: getattr(package, name) for name in package.__all__}
    for kind in (
        Model,
        conformal.ConformalSets,
        *(getattr(posthoc, name) for name in posthoc.__all__),
    ):
        for name, method in inspect.getmembers(kind, inspect.isroutine):
            if not name.startswith("_"):
                api[f"{kind.__name__}.{name}"] = method
    return api


API = public_api()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", API)
def test_a_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED_MODEL, "model")
    folder, sets = shutil.copytree(STORED_MODEL, Path("with-sets")), [0.3, 0.3]
    replace(Manifest.read(folder), sets=conformal.ConformalSets(cutoffs=sets)).save(folder)
    # An example starts with no names, as it would when a user pastes it into Python.
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(API[name]) or "", {}, name, "", 0)
    assert example.examples, f"{name} has no example in its docstring"
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
