"""Tests intervals and verdicts against hand calculations, SciPy, and simulated studies."""

import math
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import t as student
from scipy.stats import ttest_1samp
from simulation import difference, slack, study, true_differences

from macso import metrics
from macso.evaluation.metrics import METRICS
from macso.metrics import resampled
from macso.study.selection import choose
from macso.verdicts.decisions import Thresholds, judge
from macso.verdicts.statistics import Difference, holm, paired

LOWER = Thresholds(higher_is_better=False, margin=0.005, rows=4000, one_row=1 / 4000)


def bootstrap(rows, classes, sharpness, count):
    """Return probabilities, labels, ``count`` weightings, and the rows that each weighting draws.

    A ``sharpness`` of 1 gives calibrated probabilities, and a higher one makes them overconfident.
    """
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(rows, classes))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    weights = resampled.weightings(rows)[:, :count]
    draws = [np.repeat(np.arange(rows), column) for column in weights.T]
    return metrics.softmax(sharpness * logits), labels, weights, draws


def ece_in_fixed_bins(probs, labels, drawn):
    """Return the ECE of the drawn rows, in the 15 equal-mass bins of all rows."""
    confidence, right = probs.max(1), probs.argmax(1) == labels
    edges = np.quantile(confidence, np.arange(1, 15) / 15, method="inverted_cdf")
    sums = np.bincount(
        np.digitize(confidence, edges, right=True)[drawn], (right - confidence)[drawn]
    )
    return np.abs(sums).sum() / len(drawn)


@pytest.mark.parametrize("name", [name for name in METRICS if METRICS[name].resampled])
@pytest.mark.parametrize(("rows", "classes"), [(700, 3), (20_000, 12)])
def test_the_quick_bootstrap_is_the_metric_on_the_drawn_rows(name, rows, classes):
    probs, labels, weights, draws = bootstrap(rows, classes, sharpness=1.6, count=12)
    slow = [resolve_name(METRICS[name].target)(probs[drawn], labels[drawn]) for drawn in draws]
    quick = resolve_name(METRICS[name].resampled)(probs, labels, weights)
    assert np.std(quick) == pytest.approx(np.std(slow), rel=0.25)
    if name == "adaptive_ece":  # by design, its bins do not move with the weighting
        slow = [ece_in_fixed_bins(probs, labels, drawn) for drawn in draws]
    approximated = name in ("smooth_ece", "aurc", "augrc", "failure_auroc")
    assert quick == pytest.approx(slow, abs=0.05 * np.std(slow) if approximated else 1e-5)
    assert {len(drawn) for drawn in draws} == {rows}


@pytest.mark.parametrize("name", ["adaptive_ece", "smooth_ece"])
@pytest.mark.parametrize(("sharpness", "most_shift"), [(1.6, 0.2), (1.2, 0.1), (1, 0.4)])
def test_keeping_the_bins_or_the_bandwidth_keeps_the_spread(name, sharpness, most_shift):
    """These two bootstraps are roughest for calibrated predictions on a small test set.

    ``most_shift`` bounds their mean error, in standard deviations. An interval uses only their
    spread, and takes its centre from the unweighted rows.
    """
    probs, labels, weights, draws = bootstrap(700, 3, sharpness, count=100)
    slow = [getattr(metrics, name)(probs[drawn], labels[drawn]) for drawn in draws]
    quick = getattr(resampled, name)(probs, labels, weights)
    assert np.mean(quick) == pytest.approx(np.mean(slow), abs=most_shift * np.std(slow))
    assert np.std(quick) == pytest.approx(np.std(slow), rel=0.1)


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_without_variance_from_the_rows_it_is_scipys_t_test(seeds):
    gaps = np.random.default_rng(seeds).normal(size=seeds)
    ours, theirs = paired(gaps, np.tile(gaps[:, None], 100)), ttest_1samp(gaps, 0)
    assert (ours.p, *ours.interval) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    sides = ttest_1samp(gaps, -2, alternative="greater"), ttest_1samp(gaps, 2, alternative="less")
    assert ours.p_equivalent(2, 0) == pytest.approx(max(side.pvalue for side in sides))


def test_the_two_parts_of_the_variance_by_hand():
    table = np.array([[0, 2, 4], [2, 3, 4], [1, 4, 7]])  # its columns' means are 1, 3 and 5
    found = paired(np.array([1.0, 2, 3]), table)
    of_rows = 4 - (0 + 2 + 2) / (2 * 2 * 3)
    freedom = (1 / 3 + of_rows) ** 2 / ((1 / 3) ** 2 / 2 + of_rows**2 / 2)
    assert (found.seed_variance, found.row_variance) == pytest.approx((1 / 3, of_rows))
    assert found.dof == pytest.approx(freedom)
    assert found.interval[1] == pytest.approx(2 + student.ppf(0.975, freedom) * 2)


def test_holm_by_hand():
    adjusted = holm([0.01, 0.04, 0.03, 0.005, math.nan])
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02, np.nan], nan_ok=True)


def known(mean, seed_error=0.001, row_error=0.001, seeds=5):
    """Return a difference with the given standard errors."""
    return Difference(seeds, mean, seed_error**2, row_error**2, 30)


def test_each_verdict():
    family = [
        known(-0.02),
        known(0.02),
        known(0.001),
        known(0.004, 0.004),
        known(0.002, 1e-4, 1e-4),
    ]
    words = [verdict.word for verdict in judge(family, LOWER)]
    assert words == ["better", "worse", "equivalent", "unresolved", "equivalent"]


def test_a_duplicate_costs_no_power():
    alone, (twice, _) = judge([known(0.01)], LOWER), judge([known(0.01), known(0.01)], LOWER)
    assert alone == [twice]


def test_agreeing_on_a_few_rows_is_not_equivalence():
    same = Difference(5, 0, 0, 0, 4)
    (few,), (many,) = judge([same], Thresholds(True, 0.005, 30, 1 / 30)), judge([same], LOWER)
    assert (few.word, many.word) == ("unresolved", "equivalent") and "test data" in few.reason


def test_too_few_seeds_give_an_interval_over_rows_and_no_verdict():
    table = np.random.default_rng(0).normal(1, 0.01, (1, 100))
    found = paired(np.array([1.0]), table)
    (verdict,) = judge([found], LOWER)
    assert found.interval == pytest.approx((0.98, 1.02), abs=0.003)
    assert (
        verdict.word == "unresolved" and "covers the test rows, and not training" in verdict.reason
    )


def test_the_advised_seeds_and_rows_would_settle_a_comparison():
    by_seeds, by_rows = known(0.006, 0.004, 0.0005), known(0.006, 0.0005, 0.004)
    (seeds,), (rows,) = judge([by_seeds], LOWER), judge([by_rows], LOWER)
    assert seeds.reason == f"about {seeds.seeds_needed} seeds would settle it"
    assert rows.reason.startswith(
        f"more test data (about {4000 * rows.test_data_factor:,.0f} rows)"
    )
    for found, verdict in ((by_seeds, seeds), (by_rows, rows)):
        variance = found.seed_variance * 5 / verdict.seeds_needed
        variance += found.row_variance / verdict.test_data_factor
        assert 2.7 < 0.006 / math.sqrt(variance) < 4  # 2.8 gives a power of 80%


def designs(quick):
    """Return every simulated design as a parameter. All but ``quick`` are marked as slow."""
    every = [(s, rows, by_row) for s in (5, 10) for rows in (600, 4000) for by_row in (0, 0.5)]
    return [pytest.param(*d, marks=() if d == quick else pytest.mark.slow) for d in every]


@pytest.mark.parametrize(("seeds", "rows", "by_row"), designs(quick=(5, 600, 0.5)))
@pytest.mark.heavy
def test_intervals_hold_the_truth_and_equal_methods_get_no_verdict(seeds, rows, by_row):
    """The first three methods are equal, and the last is less overconfident.

    The truth is the mean difference on test sets of the same size, from a separate simulation.
    """
    rng, trials = np.random.default_rng([seeds, rows]), 200 if rows == 600 else 120
    studies = [study(rng, (1.4, 1.4, 1.4, 1.1), seeds, rows, by_row) for _ in range(trials)]
    truths = true_differences((1.1, 1.4), rows, by_row, test_sets=20 * trials)
    thresholds = Thresholds(False, 0, rows, 1 / rows)
    for name, truth in truths.items():
        real = [difference(methods[3], methods[0], name, rows) for methods in studies]
        estimates = [found.mean for found in real]
        # With 200 trials, this allows a bias of 0.28 standard deviations of one estimate.
        standard_error = np.std(estimates) / math.sqrt(trials)
        assert np.mean(estimates) == pytest.approx(truth, abs=4 * standard_error), name
        held = np.mean([found.interval[0] <= truth <= found.interval[1] for found in real])
        null = [[difference(one, m[0], name, rows) for one in m[1:3]] for m in studies]
        false = np.mean([any(v.word != "unresolved" for v in judge(f, thresholds)) for f in null])
        print(f"{seeds} seeds, {rows} rows, {by_row}: {name} held {held:.1%}, false {false:.1%}")
        assert 0.92 - slack(0.92, trials) <= held <= 0.98 + slack(0.98, trials)
        assert false <= 0.05 + slack(0.05, trials)


@pytest.mark.heavy
def test_a_small_test_set_understates_a_gain_in_binned_errors():
    """Noise inflates the smaller of two binned errors more. docs/verdicts.md gives these shares."""
    small = true_differences((1.1, 1.4), 600, 0, test_sets=1000)
    large = true_differences((1.1, 1.4), 50_000, 0, test_sets=30)
    shares = [small[name] / large[name] for name in ("ece", "sce", "brier")]
    assert shares == pytest.approx([0.84, 0.65, 1], abs=0.05)


def test_intervals_over_seeds_alone_would_not_hold_the_truth():
    rng = np.random.default_rng(0)
    found = [difference(*study(rng, (1.1, 1.4), 5, 600, 0.5), "brier", 600) for _ in range(60)]
    truth = true_differences((1.1, 1.4), 600, 0.5, test_sets=1000)["brier"]
    errors = [abs(one.mean - truth) / math.sqrt(one.seed_variance) for one in found]
    assert np.mean(np.less(errors, student.ppf(0.975, 4))) < 0.7


def grid_of_equals(search_seeds, seeds):
    """Return a stand-in for an experiment whose grid has 18 equally good points."""

    def run(point, seed):
        return SimpleNamespace(folder=(point, seed), spec=SimpleNamespace(seed=seed), stand_in=None)

    def candidate(point):
        first = SimpleNamespace(settings_name=str(point), folder=Path())
        return SimpleNamespace(
            run=lambda seed, _: run(point, seed), first=first, label="", edges=[]
        )

    search = [[run(point, seed) for seed in range(search_seeds)] for point in range(18)]
    experiment = SimpleNamespace(
        candidates=[candidate(point) for point in range(18)],
        search=search,
        search_runs=[],
        search_seeds=search_seeds,
        judged_seeds=range(seeds),
        members=1,
        select="nll",
        compared_seeds=search_seeds,
    )
    experiment.trained = experiment  # It has no predictor.
    return experiment


@pytest.mark.parametrize("seeds", [5, 10])
def test_a_grid_of_18_equal_points_does_not_beat_one(seeds):
    """A run that is lucky on validation data is lucky on test data too."""
    rng, trials, experiment = np.random.default_rng(seeds), 1500, grid_of_equals(2, seeds)
    ours, naive = [], []
    for _ in range(trials):
        luck = rng.normal(size=(19, seeds))  # the last is the baseline
        val, test = luck + 0.3 * rng.normal(size=(2, *luck.shape))
        run_results = {str((p, s)): {"nll": val[p, s]} for p in range(18) for s in range(2)}
        chosen = [test[run.folder] for run in choose(experiment, run_results).runs]
        for words, values in ((ours, chosen), (naive, test[val[:18, :2].mean(1).argmin()])):
            gaps = values - test[18]
            words += [
                judge([paired(gaps, np.tile(gaps[:, None], 2))], Thresholds(False, 0, 1, 1))[0].word
            ]
    print(seeds, {word: (ours.count(word), naive.count(word)) for word in ("better", "worse")})
    assert ours.count("better") + ours.count("worse") <= trials * (0.05 + slack(0.05, trials))
    assert ours.count("better") <= trials * (0.025 + slack(0.025, trials)) < naive.count("better")
