"""Tests which edits of code rename a run, and that changed numbers always get a new version."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import refresh_identity
from references import REFERENCES
from studies import output_of

from macso.runs import identity
from macso.runs.identity import Code

SOURCE = '''
"""Words."""
import torch
from helpers.inner import scale

class Loss(torch.nn.Module):
    def forward(self, x, *, power=2):
        return scale(x) ** power, f"{x!r:>{power}} and {power}"  # a comment
'''


@pytest.fixture
def name_of(tmp_path):
    """Return a function that writes a user's loss with its helpers, and returns their name."""
    (tmp_path / "helpers").mkdir()

    def after_writing(source=SOURCE, helper="def scale(x): return x", unused="a = 1", package=""):
        for name, text in {
            "my_loss": source,
            "helpers/inner": helper,
            "helpers/other": unused,
            "helpers/__init__": package,
        }.items():
            (tmp_path / f"{name}.py").write_text(text)
        identity.forget()
        return Code(("my_loss",), (tmp_path,)).name()

    return after_writing


def test_it_is_the_same_on_every_python(name_of):
    assert name_of() == "aa6f2876cb8c"  # as Python 3.11, 3.12 and 3.13 all give it


def test_words_layout_and_unused_files_do_not_count(name_of):
    reworded = SOURCE.replace("Words", "Others").replace("a comment", "b").replace("(x)", "( x\n)")
    assert name_of(reworded, unused="a = 2", package='"""Words."""') == name_of()


def test_code_helpers_and_their_packages_count(name_of):
    edits = [
        name_of(),
        name_of(SOURCE.replace("=2", "=3")),
        name_of(helper="def scale(x): return -x"),
    ]
    edits += [name_of(package="SCALE = 1"), name_of(package="SCALE = 2")]
    edits += [name_of(package="from .other import a", unused=f"a = {a}") for a in (1, 2)]
    assert len(set(edits)) == 7


def test_only_what_never_runs_is_left_out(name_of):
    for opening, count in (("if TYPE_CHECKING:", 1), ("if not typing.TYPE_CHECKING:", 2)):
        assert len({name_of(f"{SOURCE}{opening}\n    SCALE = {n}") for n in (1, 5)}) == count


def test_the_identity_file_is_of_this_code():
    shipped = json.loads(identity.SHIPPED.read_text())
    assert shipped["syntax"] == refresh_identity.present_syntax(), "run `make identity`"


def test_every_neutral_module_exists():
    """If one were moved and not renamed in the list, editing it would retrain every run."""
    assert [name for name in identity.NEUTRAL if not find_spec(name)] == []


def test_editing_a_migration_retrains_nothing():
    counted = [name for name in refresh_identity.present_syntax() if ".migrations" in name]
    assert counted == [], "add them to `identity.NEUTRAL`"


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.heavy
def test_a_reference_gives_its_recorded_numbers(name):
    recorded = json.loads(refresh_identity.RECORDED.read_text())[name]
    assert not refresh_identity.differences(name, refresh_identity.compute(name), recorded)


def names(project):
    """Return the folder of each method's run, as the project's own copy of macso names it."""
    script = (
        "from macso.config.layers import stack; from macso.config.merge import Config;"
        "from macso.study.plan import Plan;"
        "plan = Plan(Config(stack('mine.yaml', [], {})));"
        "print(*(e.candidates[0].run(0).folder for e in plan.experiments))"
    )
    return output_of([sys.executable, "-P", "-c", script], PYTHONPATH=str(project.home)).split()


def refresh(project):
    return output_of([sys.executable, project.home / "tests/refresh_identity.py"])


@pytest.mark.slow
def test_rewording_and_renaming_retrain_nothing_once_refreshed(project):
    before = names(project.own_checkout())
    project.edit("macso/data/splits.py", "too few distinct rows", "not enough rows")
    project.edit("macso/training/loop.py", "terms", "parts_of_the_loss")
    assert not set(names(project)) & set(before)
    assert "No number has changed" in refresh(project) and names(project) == before


EDITS = {
    "epochs": ("training/loop.py", ">= self.recipe.epochs", ">= (self.recipe.epochs + 1) // 2"),
    "kept epoch": ("training/loop.py", 'score > self.kept["merit"]', "True"),
    "labels": ("data/prepared.py", "self.labels[chosen]", "self.labels[np.flip(chosen)]"),
    "a reader's labels": ("data/readers/classes.py", "sorted(found, key=int)", "found"),
    "one loss": ("losses/focal.py", "log_p: -(", "log_p: -1.01 * ("),
}


@pytest.mark.parametrize(
    "what",  # an edit of the loop recomputes every reference training
    [
        pytest.param(what, marks=pytest.mark.slow if what in ("kept epoch", "labels") else ())
        for what in EDITS
    ],
)
def test_a_change_of_numbers_cannot_pass_as_the_old_version(project, what):
    (nll, focal), (file, old, new) = names(project.own_checkout()), EDITS[what]
    project.edit(Path("macso", file), old, new)
    edited = names(project)
    assert "has a new version" in refresh(project)
    for found in (edited, names(project)):
        assert found[1] != focal and (found[0] == nll) == (what == "one loss")
