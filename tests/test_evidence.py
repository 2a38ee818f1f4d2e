"""docs/results.md holds what the studies gave."""

import importlib
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from studies import ROOT

STUDIES = sorted(path.parent for path in ROOT.glob("evidence/*/methods.csv"))


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "evidence")
    return importlib.import_module


def test_the_page_is_written_from_the_committed_files(tool):
    text = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    emptied = re.sub(r"(?s)(<!-- \w+ -->\n).*?(<!-- end -->)", r"\1\2", text)
    assert emptied != text == tool("page").written(emptied)
    assert all(f"<!-- {folder.name} -->" in text for folder in STUDIES)


@pytest.mark.parametrize("folder", STUDIES, ids=lambda folder: folder.name)
def test_the_committed_files_are_of_the_catalogues_study(project, folder):
    project.file.write_text(json.dumps({"study": f"evidence-{folder.name}"}))
    planned = {
        e.method: (e.dataset, len(e.candidates), len(e.judged_seeds))
        for e in project.plan().experiments
    }
    rows = pd.read_csv(folder / "methods.csv").itertuples()
    assert planned == {r.method: (r.dataset, r.settings, r.seeds + r.diverged) for r in rows}


def test_a_study_is_cut_to_what_the_page_shows(project, tool):
    methods = {"fl+macso": {"loss": {"gamma": 30}, "penalty": {"beta": 0}}}
    study = {"datasets": ["toy"], "methods": ["nll", "fl+macso"], "seeds": 3}
    studies = {"evidence-fashion": study | {"grids": None, "shift": False}}
    project.configure(methods=methods, studies=studies, study="evidence-fashion").run()
    tool("cut").cut(Path("results/evidence-fashion"), Path())
    whole = pd.read_csv("results/evidence-fashion/comparisons.csv")
    kept = pd.read_csv("fashion/comparisons.csv")
    assert len(kept.merge(whole)) == len(kept) == 6 + 3  # the leaderboard's; the claims' besides
    page = tool("page").written("<!-- fashion -->\n<!-- end -->", Path())
    scores = pd.read_csv("results/evidence-fashion/metrics.csv")
    means = scores.groupby(["method", "metric", "split", "calibrator"]).value.mean()
    brier = means["nll", "brier", "test", "temperature"]
    assert f"| {brier:.4f} |" in next(line for line in page.splitlines() if "baseline**" in line)


@pytest.mark.parametrize(
    ("verdict", "of_ece", "of_accuracy"),
    [
        ("better", "supported", "supported"),
        ("worse", "contradicted", "contradicted"),
        ("equivalent", "equivalent", "supported"),
        ("unresolved", "open", "open"),
    ],
)
def test_a_claim_follows_its_verdict(tool, verdict, of_ece, of_accuracy):
    study = tool("page").Study(ROOT / "evidence", STUDIES[0].name)
    numbers = {"difference": -0.012, "low": -0.025, "high": 0.001}
    study.comparisons = study.comparisons.assign(verdict=verdict, **numbers)
    claims = tool("cited").claims().groupby("metric", as_index=False).first()
    found = {claim.metric: study.judge(claim) for _, claim in claims.iterrows()}
    assert found["ece"] == f"{of_ece}: −1.20 (−2.50 to +0.10)"
    assert found["accuracy"].startswith(of_accuracy)
