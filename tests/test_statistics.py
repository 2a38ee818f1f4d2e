"""Verdicts, against SciPy and in simulation."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import ttest_rel

from macso.report.statistics import Difference, among_best, holm, paired


def by_seed(values):
    return dict(enumerate(values))


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_and_p_values_are_scipys(seeds):
    a, b = np.random.default_rng(seeds).normal(size=(2, seeds))
    ours, theirs = paired(by_seed(a) | {99: 5.0}, by_seed(b)), ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_holm_by_hand():
    family = [Difference(5, p=p) for p in (0.01, 0.04, 0.03, 0.005)] + [Difference(2)]
    adjusted = [difference.p_adjusted for difference in holm(family)]
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02, np.nan], nan_ok=True)


def test_too_few_seeds_and_tiny_differences_are_unresolved_and_say_why():
    few, tiny, real = holm(
        [paired(by_seed([gap] * n), by_seed([0] * n)) for gap, n in ((1, 2), (9e-6, 9), (1, 3))]
    )
    assert (few.verdict(True), few.doubt) == ("unresolved", "fewer than 3 seeds")
    assert (tiny.verdict(True), tiny.doubt) == ("unresolved", "the difference is under 1e-5")
    assert (real.verdict(True), real.verdict(False)) == ("better", "worse")


def simulated(rng, planted=0.0):
    """Five methods that share each seed's luck; the first is lower by ``planted``."""
    values = rng.normal(0.05, 0.01, 5) + rng.normal(0, 0.002, (5, 5))
    values[0] -= planted
    return list(map(by_seed, values))


def test_equal_methods_get_a_false_verdict_in_at_most_5_percent_of_families():
    rng, families = np.random.default_rng(0), 2000
    tests = [[paired(*pair) for pair in combinations(simulated(rng), 2)] for _ in range(families)]
    false = np.mean([any(not test.doubt for test in holm(family)) for family in tests])
    uncorrected = np.mean([any(test.p < 0.05 for test in family) for family in tests])
    assert 0.02 < false < 0.05 + 2 * np.sqrt(0.05 * 0.95 / families) and uncorrected > 0.2


def test_a_planted_difference_is_found():
    rng = np.random.default_rng(0)
    marks = [among_best(simulated(rng, planted=0.015), False) for _ in range(200)]
    assert np.mean([found == [True, False, False, False, False] for found in marks]) > 0.9
    assert np.mean([all(among_best(simulated(rng), False)) for _ in range(200)]) > 0.92
