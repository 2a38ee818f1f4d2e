"""The report of one small study, in which methods have awkward names."""

import copy
import html
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from scipy.stats import ttest_rel
from studies import ROOT, Project

from macso.config.layers import stack
from macso.config.merge import Config
from macso.config.schema import View
from macso.report import published, tables
from macso.report.results import Results
from macso.study.outline import outline_of
from macso.study.plan import Plan

ODD, FORMULA = "<b>&_%=1", r"=1+1|$\x{$"
MEASURE = """<script>onload = () => document.title = [
    document.documentElement.scrollWidth <= innerWidth,
    [...document.images].filter(image => image.naturalWidth).length,
    document.querySelectorAll('b').length,
    document.body.innerText.includes('<b>&_%=1'),
].join(' ')</script>"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One method is smoothed so much that it is far too timid."""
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
    assert len(metrics) == 3 * 5 * 3 * (2 * 9 + 3)  # methods, seeds, calibrators, scores
    assert not metrics.drop(columns="value").duplicated().any()
    assert set(metrics.method) == {"nll", ODD, f"'{FORMULA}"}


def test_comparisons_are_paired_tests_of_the_metrics(study):
    values = frame(study, "metrics.csv").query("split == 'test' and metric == 'ece'")
    values = values.pivot(index="seed", columns=["method", "calibrator"], values="value")
    family = frame(study, "comparisons.csv").query("metric == 'ece'").sort_values("p")
    assert len(family) == 1 + 2 * 3 + 1  # the baseline scaled; three pairings each; the focus
    highest = 0
    for rank, row in enumerate(family.itertuples()):
        theirs = ttest_rel(
            values[row.method, row.calibrator], values[row.baseline, row.baseline_calibrator]
        )
        highest = max(highest, min(1, theirs.pvalue * (len(family) - rank)))
        assert (row.low, row.high, row.p_adjusted) == pytest.approx(
            (*theirs.confidence_interval(), highest)
        )
        assert row.verdict == (
            "unresolved" if highest > 0.05 else "worse" if row.low > 0 else "better"
        )


def test_the_findings_say_what_the_numbers_say(study):
    found = re.search("Against nll.</strong>(.*?)</li>", study.page())[1]
    assert f"Brier is worse for {FORMULA}" in html.unescape(found)
    assert (
        study.page().index("Findings</h2>")
        < study.page().index("<img")
        < study.page().index("<table")
    )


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
    assert inputs.count("input") == 5 and (tmp_path / "all.pdf").exists()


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
        id(row) for entry in entries for row in published.numbers(entry.published, entry.title)
    }
    assert len(found) == len(pd.read_csv(ROOT / "macso/report/published.csv"))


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
    """Our scores are the toy study's, passed off as those of the catalogue's CIFAR-10."""
    results = copy.copy(study.results)
    results.outline = outline_of(Plan(Config(stack("cifar10", [], changes))))
    entry = results.outline.entries[0]
    results.outline = replace(results.outline, entries=[entry])
    results.outcomes = {entry.key: replace(study.results.of("toy")[0], entry=entry)}
    results.outcomes[entry.key].runs[0].record["data"]["official"] = official
    rows = tables.published(results, View()).rows
    assert bool(rows) == shown
    for *_, ours, theirs, difference, table in rows[:1]:
        assert (str(theirs), table) == ("93.19 ± 0.23", "5")
        assert difference.mean == pytest.approx((ours.mean - 93.19) / 0.23)
