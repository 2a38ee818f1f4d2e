"""Tests of the report, on a small study whose methods have names that need escaping."""

import copy
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from studies import ROOT, Project

from macso.config.layers import stack
from macso.config.merge import Config
from macso.config.views import Table
from macso.report.answer import prices
from macso.report.figures import reliability
from macso.report.tables import runs
from macso.report.tables import scores as tables
from macso.report.tables.formats import Number, Sheet, markdown
from macso.study.outline import outline_of
from macso.study.plan import Plan
from macso.summary import published
from macso.summary.results import Results
from macso.verdicts.recommendation import relative_cost

ODD, FORMULA = "<b>&_%=1", r"=1+1|$\x{$"
MEASURE = """<script>onload = () => document.title = [
    document.documentElement.scrollWidth <= innerWidth,
    [...document.images].filter(image => image.naturalWidth).length,
    document.querySelectorAll('b').length,
    document.body.innerText.includes('<b>&_%=1'),
].join(' ')</script>"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Return a finished study, in which one method is smoothed until it is very underconfident."""
    methods = {ODD: {"base": "mine"}, FORMULA: {"loss": {"name": "label-smoothing", "alpha": 0.5}}}
    figures = {name: {"kind": name} for name in ("differences", "reliability", "convergence")}
    tiny = {"methods": ["nll", ODD, FORMULA], "seeds": 5, "focus": ODD}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("report"))
        project = Project(folder)
        recipe = {
            "epochs": 20,
            "val_share": 0.3,
            "model": {"width": 32},
            "batch_size": 16,
            "lr": 0.02,
        }
        project.configure(tiny, recipe, methods=methods, figures=figures).run()
        project.results = Results(folder / "results/tiny")
    return project


def frame(study, name):
    return pd.read_csv(study.folder / "results/tiny" / name)


def test_metrics_has_one_row_per_value(study):
    metrics = frame(study, "metrics.csv")
    assert (
        " ".join(metrics)
        == "dataset method variant calibrator seed split corruption severity metric class value"
    )
    assert len(metrics) == 3 * 5 * 3 * (2 * 12 + 3 + 18)  # methods, seeds, calibrators, scores
    assert not metrics.drop(columns="value").duplicated().any()
    assert set(metrics.method) == {"nll", ODD, f"'{FORMULA}"}


def test_comparisons_are_of_the_metrics_in_a_family_for_each_question(study):
    values = frame(study, "metrics.csv").query("split == 'test' and metric == 'ece'")
    values = values.pivot(index="seed", columns=["method", "calibrator"], values="value")
    rows = frame(study, "comparisons.csv").query("metric == 'ece'")
    families = rows.groupby(["baseline", "calibrator", "baseline_calibrator"])
    # The scaled baseline and the focus have one comparison each, and four pairings have two.
    assert sorted(families.size()) == [1, 1, 2, 2, 2, 2]
    for _, family in families:
        highest = 0
        for rank, row in enumerate(family.sort_values("p").itertuples()):
            ours, theirs = (row.method, row.calibrator), (row.baseline, row.baseline_calibrator)
            low, high = ttest_rel(values[ours], values[theirs]).confidence_interval()
            highest = max(highest, min(1, row.p * (len(family) - rank)))
            assert (row.difference, row.p_adjusted) == pytest.approx(((low + high) / 2, highest))
            assert (row.high - row.low) / 2 > (high - low) / 2 * 1.96 / 2.78  # Student's t, 4 df
            assert row.verdict == (
                "unresolved" if highest > 0.05 else "worse" if row.low > 0 else "better"
            )
            assert row.reason.endswith("would settle it") if highest > 0.05 else pd.isna(row.reason)


def test_accuracy_is_not_compared_again_under_a_temperature(study):
    rows = frame(study, "comparisons.csv").query("metric == 'accuracy'")
    assert set(rows.baseline_calibrator) | set(rows.calibrator) == {"none", "sms"}


def test_bold_is_a_verdict(study):
    rows = frame(study, "comparisons.csv").query("calibrator == baseline_calibrator == 'none'")
    rows = rows.query("baseline == 'nll'").set_index(["method", "metric"]).verdict
    view = Table(kind="metrics")
    sheet = tables.metrics(study.results, view)
    for (_, name, _, *cells), method in zip(sheet.rows[1:], [ODD, f"'{FORMULA}"], strict=True):
        shown = [cell.verdict for cell in cells if cell.sd is not None]
        assert shown == [rows[method, metric] for metric in view.metrics], name
    row = ["toy", Number(1, verdict="better"), Number(2, verdict="worse"), Number(3)]
    assert "| toy | **1.00** | 2.00 | 3.00 |" in markdown(Sheet("", list("abcd"), [row]))
    assert "worse" in rows.to_numpy()


def test_the_page_opens_with_the_answer_and_its_findings_say_what_the_numbers_say(study):
    page = html.unescape(study.page())
    found = re.search("as trained against Cross-entropy</h3>(.*?)</ul>", page, re.DOTALL)[1]
    assert f"Brier is worse for {FORMULA}" in found
    places = [page.index(part) for part in ("Use Cross-entropy", "<table", "<img", "<details")]
    assert places == sorted(places) and "<code>nll</code>" in page


def test_a_nearly_empty_bin_draws_no_spike():
    bins = np.array([[0, 2, 998, 1000], [0, 0.3, 0.6, 0.9], [0, 1, 0.6, 0.8]])
    expected = [[1000, 1000], [0.5994, 0.9], [0.6008, 0.8]]
    assert reliability.merged(bins) == pytest.approx(np.array(expected))


def test_several_data_sets_are_columns(project):
    project.configure({"datasets": ["toy", "a&b"]}, datasets={"a&b": {"base": "toy", "lr": 0.01}})
    project.run()
    rows, (latex,) = project.table("tables/datasets.csv"), project.folder.rglob("datasets.tex")
    assert [row["Method"] for row in rows] == [
        "nll",
        "nll + temperature",
        "mine",
        "mine + temperature",
    ]
    found = [float(rows[2][f"{name} ECE (%)"]) / 100 for name in ("toy", "a&b")]
    assert found == pytest.approx(project.value("mine", "ece"), rel=1e-5)
    assert r"\multicolumn{2}{c}{toy} & \multicolumn{2}{c}{a\&b}" in latex.read_text()


def test_names_stay_text_in_markdown(study):
    lines = (study.folder / "results/tiny/tables/test.md").read_text().splitlines()[:5]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {10}
    assert r"\<b\>\&\_%=1" in lines[3]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_tables_compile(study, tmp_path):
    inputs = "".join(
        rf"\input{{{path}}}" for path in study.folder.glob("results/tiny/tables/*.tex")
    )
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(start + inputs + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True, input=b"")
    assert inputs.count("input") == 8 and (tmp_path / "all.pdf").exists()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [1400, 360])
def test_the_page_stands_alone_and_fits(study, tmp_path, width):
    assert not re.search(r'(src|href)="(?!data:|#)|url\(|<script|<link', study.page())
    # Chromium's window cannot be as narrow as a phone, but a frame can.
    inner = html.escape(study.page() + MEASURE.replace("document.title", "parent.document.title"))
    (page := tmp_path / "frame.html").write_text(
        f'<iframe width="{width}" srcdoc="{inner}"></iframe>'
    )
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path}/profile"]
    done = subprocess.run([*command, "--dump-dom", page.as_uri()], capture_output=True, text=True)
    assert re.search("<title>(.*?)</title>", done.stdout)[1] == "true 3 0 true"


def test_published_numbers_belong_to_cells_of_the_paper():
    entries = outline_of(Plan(Config(stack("paper", [], {})))).entries
    found = {
        id(row) for entry in entries for row in published.numbers(entry.published, entry.label)
    }
    assert len(found) == len(pd.read_csv(ROOT / "macso/summary/published.csv"))


@pytest.mark.parametrize(
    ("changes", "official", "shown"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"datasets": {"cifar10": {"epochs": 159}}}, True, False),
        ({"methods": {"nll": {"loss": "brier"}}}, True, False),
    ],
)
def test_published_numbers_appear_only_beside_the_papers_recipe(study, changes, official, shown):
    """The toy study's scores stand in for scores on the catalogue's CIFAR-10."""
    results = copy.copy(study.results)
    results.outline = outline_of(Plan(Config(stack("cifar10", [], changes))))
    entry = results.outline.entries[0]
    results.outline = replace(results.outline, entries=[entry])
    ours = study.results.of("toy")[0]
    made_up = [replace(run, data=replace(run.data, official=official)) for run in ours.runs]
    results.outcomes = {
        entry.key: replace(ours, entry=entry, summary=replace(ours.summary, runs=made_up))
    }
    rows = runs.published(results, Table(kind="published")).rows
    assert bool(rows) == shown
    for *_, ours, theirs, difference, table in rows[:1]:
        assert (str(theirs), table) == ("93.19 ± 0.23", "5")
        assert difference.mean == pytest.approx((ours.mean - 93.19) / 0.23)


def timed(study, folder, epochs_by_seed, passes=1, **cost):
    """Return the baseline's outcome, as if its epochs had taken these seconds."""
    outcome, made_up = next(iter(study.results.outcomes.values())), []
    for run, seconds in zip(outcome.runs, epochs_by_seed, strict=False):
        (home := folder / str(run.seed)).mkdir(parents=True)
        rows = [{"epoch": epoch, "seconds": value} for epoch, value in enumerate(seconds, 1)]
        (home / "history.json").write_text(json.dumps(rows))
        record = replace(run.record, cost=replace(run.record.cost, **cost))
        made_up.append(replace(run, folders=[home] * passes, record=record))
    return replace(outcome, summary=replace(outcome.summary, runs=made_up))


@pytest.mark.parametrize(
    ("epochs", "cost", "seconds", "said"),
    [
        ([[1, 9], [7, 2]], {}, 3, ["it trains about as fast"]),
        ([[3, 9], [7, 3]], {}, 6, ["it takes 2 times as long to train"]),
        ([[3, 3]], {"device": "another"}, 6, []),
        ([[3, 3]], {"sharing": 4}, None, []),
        (
            [[1, 2]],
            {"passes": 4},
            12,
            ["it takes 4 times as long to train", "a prediction takes 4 forward passes"],
        ),
    ],
)
def test_a_methods_time_is_not_that_of_the_machines_other_work(
    study, tmp_path, epochs, cost, seconds, said
):
    ours = timed(study, tmp_path / "ours", epochs, **cost)
    assert list(prices(relative_cost(ours, timed(study, tmp_path / "theirs", [[1, 2]])))) == said
    assert ours.cost("epoch_seconds").empty == (seconds is None)
    assert tables.cost_cells(ours)[0] == (Number(seconds, digits=1) if seconds else "")
