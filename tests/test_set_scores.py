"""The scores of conformal sets in studies, `macso score` and `macso compare`."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from test_after_shipping import command
from test_conformal import draw

from macso.conformal import ConformalSets
from macso.evaluation.cross_fitting import Halves
from macso.evaluation.set_bootstrap import resample_lac
from macso.evaluation.set_metrics import SET_KINDS, SET_METRICS
from macso.metrics import softmax
from macso.predictions.base import Predictions
from macso.verdicts.statistics import paired

LAC = SET_KINDS[0]


def rows_of(count, grouped=False):
    rng = np.random.default_rng(0)
    return Predictions(
        *draw(rng, count), groups=rng.integers(0, count // 3, count) if grouped else None
    )


def by_hand(test, half, kind, coverage):
    """Return the coverage, size and class gap, from `ConformalSets` and pandas."""
    groups = np.arange(len(half)) if test.groups is None else test.groups
    sets = np.empty(test.probs.shape, bool)
    for own in (half == 0, half == 1):
        fitted = ConformalSets(coverage, *kind).fit(
            test.probs[~own], test.labels[~own], groups[~own]
        )
        sets[own] = fitted.predict(test.probs[own])
    covered = sets[np.arange(len(sets)), test.labels]
    rows = pd.DataFrame(
        {"group": groups, "label": test.labels, "covered": covered, "n": sets.sum(1)}
    )
    overall = rows.groupby("group").mean().mean()
    by_class = rows.groupby(["label", "group"]).covered.mean().groupby("label").mean()
    return overall.covered, overall.n, (by_class - coverage).abs().mean()


@pytest.mark.parametrize("grouped", [False, True])
def test_each_half_is_scored_with_the_cutoffs_of_the_other(grouped):
    test = rows_of(400, grouped)
    halves = Halves(test, 0.8)
    assert not grouped or (pd.Series(halves.half).groupby(test.groups).nunique() == 1).all()
    for kind, found in halves.scores(test.probs, SET_KINDS).items():
        expected = by_hand(test, halves.half, kind, 0.8)
        assert (found.coverage, found.size, found.class_gap) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:a coverage of")
@pytest.mark.parametrize(("rows", "grouped"), [(20, False), (3000, False), (400, True)])
def test_a_bootstrap_sample_sets_its_own_cutoffs(rows, grouped):
    test = rows_of(rows, grouped)
    test = replace(test, probs=test.probs.round(2))  # with ties
    halves = Halves(test, 0.9)
    found = resample_lac(test.probs, test, halves.half, halves.weights, 0.9)
    for sample, counts in enumerate(test.weights.T[:6]):
        drawn = np.repeat(np.arange(rows), counts)
        copy = np.concatenate([np.arange(count) for count in counts])
        groups = test.groups[drawn] * 100 + copy if grouped else None
        again = Predictions(test.probs[drawn], test.labels[drawn], groups=groups)
        expected = by_hand(again, halves.half[drawn], LAC, 0.9)[1:]
        assert [found[name][sample] for name in SET_METRICS] == pytest.approx(expected, abs=1e-5)


def false_verdicts(trials, rows, classes, seeds=3, per_group=1):
    """Return how often two equal methods differ at 5%, in LAC's size and in its class gap.

    Each method errs in its own way on each row, and its seeds share most of that error.
    """
    rng, found = np.random.default_rng(0), []
    groups = np.arange(rows) // per_group

    def noise():
        return rng.normal(size=(groups[-1] + 1, classes))[groups]

    for _ in range(trials):
        truth = 2.5 * noise() + np.linspace(-1, 1, classes)
        labels = (truth + rng.gumbel(size=truth.shape)[groups]).argmax(1)
        test = Predictions(softmax(truth), labels, groups=groups if per_group > 1 else None)
        halves = Halves(test, 0.9)
        values, resampled = np.empty((2, seeds, 2)), np.empty((2, seeds, 2, 100))
        for method in (0, 1):
            logits = truth + noise()
            for seed in range(seeds):
                probs = softmax(logits + 0.3 * noise())
                scores = halves.scores(probs, [LAC])[LAC]
                values[method, seed] = scores.size, scores.class_gap
                by_name = resample_lac(probs, test, halves.half, halves.weights, 0.9)
                resampled[method, seed] = list(by_name.values())
        gaps, table = values[0] - values[1], resampled[0] - resampled[1]
        count = None if per_group == 1 else rows / per_group
        found.append([paired(gaps[:, m], table[:, m], rows, count).p <= 0.05 for m in (0, 1)])
    return np.mean(found, 0)


def test_equal_methods_seldom_get_a_verdict():
    assert (false_verdicts(trials=150, rows=600, classes=5) <= 0.07).all()


def test_score_prints_the_sets_for_the_coverage_asked(tmp_path):
    test, path = rows_of(400), tmp_path / "mine.npz"
    np.savez(path, probs=test.probs, labels=test.labels)
    found = json.loads(command("score", path, "--coverage", 0.8, "--json"))
    expected = by_hand(test, Halves(test, 0.8).half, ("raps", True), 0.8)
    names = (f"raps_by_class_{name}" for name in ("coverage", "size", "class_gap"))
    assert [found[name] for name in names] == pytest.approx(expected)
    assert f"{expected[1]:.3f}" in command("score", path, "--coverage", 0.8)
    assert "takes 1,998 rows" in command("score", path, "--coverage", 0.999)


def test_another_coverage_trains_nothing_and_keeps_the_stored_scores(finished_project):
    project = finished_project
    stored = {path: path.stat().st_mtime_ns for path in project.folder.rglob("evaluation-*")}
    assert project.configure(tiny={"coverage": 0.6}).run() == 0
    assert stored and stored == {
        p: p.stat().st_mtime_ns for p in project.folder.rglob("evaluation-*")
    }
    rows = pd.DataFrame(project.table("metrics.csv")).query("metric == 'lac_coverage'")
    assert rows.value.astype(float).mean() == pytest.approx(0.6, abs=0.15)
    judged = {row["metric"] for row in project.table("comparisons.csv")}
    assert {name for name in judged if name.startswith(("lac", "aps", "raps"))} == set(SET_METRICS)
