"""The contract of every kind of table and figure. A kind is tested as soon as it is registered."""

import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from conftest import noisy_images
from studies import Project, output_of

from macso.config.settings import Mistake, check
from macso.config.view_kinds import FIGURES, TABLES
from macso.config.views import Figure, Table
from macso.report import outputs
from macso.report.tables.kinds import sheets
from macso.report.version import report_code
from macso.runs.identity import syntax_of
from macso.summary.outline import Entry
from macso.summary.results import Results
from macso.system.files import read_json

KINDS = [(view, name) for view in (Table, Figure) for name in view.KINDS]


def views_of(kinds):
    """Return the settings of a view for each kind and each of its splits, by the view's name."""
    return {
        f"{name}-{split}": {"kind": name, "split": split}
        for name, kind in kinds.items()
        for split in kind.splits
    }


def dataset_for(kind):
    return "risks" if kind.needs == "has_two_classes" else "toy"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Return a study that has all that a kind can need, apart from published numbers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("kinds"))
        np.savez("unfamiliar.npz", images=255 - noisy_images(30, seed=1)[0])
        rng = np.random.default_rng(0)
        rows = [
            f"{x:.3f},{'ab'[n % 2]},{int(x > rng.normal())}"
            for n, x in enumerate(rng.normal(size=150))
        ]
        Path("risks.csv").write_text("\n".join(["x,site,label", *rows]))
        risks = {
            "source": "risks.csv",
            "label": "label",
            "subgroups": "site",
            "epochs": 2,
            "corruptions": None,
        }
        study = {
            "datasets": ["toy", "second", "risks"],
            "shift": True,
            "sweep": {"penalty.beta": [1, 2]},
        }
        project = Project(folder).configure(
            study,
            {"ood": {"unfamiliar": "unfamiliar.npz"}},
            datasets={"second": {"base": "toy", "lr": 0.01}, "risks": risks},
            tables=views_of(TABLES),
            figures={
                name: view | {"datasets": dataset_for(FIGURES[view["kind"]])}
                for name, view in views_of(FIGURES).items()
            },
        )
        project.run()
        yield Results(folder / "results/tiny")


@pytest.mark.parametrize("name", views_of(TABLES))
def test_every_table_is_written_with_a_cell_in_each_column(results, name):
    view = results.outline.tables[name]
    kind = TABLES[view.kind]
    if kind.needs == "published":  # No toy study is in the paper; test_report.py fills this table.
        assert name not in sheets(results)
        assert not resolve_name(kind.target)(results, view).rows
        return
    sheet = sheets(results)[name]
    assert {len(row) for row in sheet.rows} == {len(sheet.header)}
    assert len(sheet.flat_header) == len(sheet.header) and any(sheet.numeric)
    assert sheet.caption.endswith(".") and not kind.caption
    for suffix in outputs.SHEET_SUFFIXES:
        assert (results.folder / "tables" / f"{name}{suffix}").stat().st_size


@pytest.mark.parametrize("name", views_of(FIGURES))
def test_every_figure_is_drawn_with_its_caption(results, name):
    kind = FIGURES[results.outline.figures[name].kind]
    stem = f"{name}-{dataset_for(kind)}" if kind.per_dataset else name
    assert read_json(results.folder / outputs.CAPTIONS)[stem] == kind.caption
    assert kind.caption.endswith(".")
    for suffix in outputs.FIGURE_SUFFIXES:
        assert (results.folder / "figures" / f"{stem}{suffix}").stat().st_size


@pytest.mark.parametrize(("view", "name"), KINDS)
def test_a_kind_takes_only_the_settings_that_it_declares(view, name):
    kind = view.KINDS[name]
    cases = [({"split": split}, split in kind.splits) for split in ("val", "test", "shift", "ood")]
    cases += [({"metrics": "nll"}, kind.takes_metrics), ({"calibrators": "sms"}, kind.calibrators)]
    for setting, is_taken in cases:
        if is_taken:
            check(view, {"kind": name, **setting})
        else:
            with pytest.raises(Mistake, match=f"the kind '{name}'"):
                check(view, {"kind": name, **setting})
    assert kind.needs in (None, "baseline", "datasets", *vars(Entry), *Entry.__annotations__)


def test_an_unknown_kind_is_answered_with_the_nearest():
    with pytest.raises(Mistake, match="kind: unknown kind 'eror'. Did you mean 'errors'?"):
        check(Figure, {"kind": "eror"})


@pytest.mark.parametrize(("view", "name"), KINDS)
def test_the_reports_hash_covers_the_function_of_every_kind(view, name, monkeypatch):
    module, before = resolve_name(view.KINDS[name].target).__module__, report_code()

    def as_if_edited(*roots):
        hashes = syntax_of(*roots)
        return hashes | {module: "edited"} if module in hashes else hashes

    monkeypatch.setattr("macso.runs.identity.syntax_of", as_if_edited)
    assert report_code() != before


@pytest.mark.slow
def test_an_edit_of_a_caption_or_a_drawing_function_rebuilds_the_report(project):
    assert project.configure({"methods": "nll"}, figures={"errors": {"kind": "errors"}}).run() == 1
    assert project.own_checkout().snakemake() == 0
    caption = FIGURES["errors"].caption[:40]
    project.edit("macso/config/view_kinds.py", caption, "An edited caption")
    assert project.snakemake() == 0 and "An edited caption" in project.page()

    figure = Path("results/tiny/figures/errors-toy.png")
    before = figure.read_bytes()
    project.edit("macso/report/figures/predictions.py", "Wrong predictions (%)", "Mistakes (%)")
    assert project.snakemake() == 0 and figure.read_bytes() != before


def test_listing_a_reports_files_loads_neither_pandas_nor_matplotlib():
    code = "import sys, macso.report.outputs; print({'pandas', 'matplotlib'} & set(sys.modules))"
    assert output_of([sys.executable, "-c", code]).strip() == "set()"
