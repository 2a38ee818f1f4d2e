"""Gives each difference its verdict: `better`, `worse`, `equivalent` or `unresolved`.

Differences are judged in families, and Holm's correction covers each family. The texts in this
module fill the `reason` column of comparisons.csv.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from macso.verdicts.statistics import LEVEL, MIN_SEEDS, Difference, holm, to_settle

MOST_TO_NAME = 1000  # above this many seeds, or times the test rows, a reason says "far more"


@dataclass(frozen=True)
class Thresholds:
    """What is needed to judge the differences in one metric on one split."""

    higher_is_better: bool
    margin: float  # methods that differ by less are equivalent
    rows: int | None  # the size of the test set; None for shifted sets, whose sizes may differ
    one_row: float  # about the most that one test row moves the metric


@dataclass(frozen=True)
class Verdict:
    """The verdict on one difference. Both p-values are adjusted by Holm's correction."""

    word: str
    reason: str = ""
    p_adjusted: float = math.nan
    p_equivalent: float = math.nan
    seeds_needed: int | None = None  # to settle an unresolved difference
    test_data_factor: float | None = None  # the multiple of the test rows that it also needs


def judge(family: Sequence[Difference], thresholds: Thresholds) -> list[Verdict]:
    """Return the verdict on each difference of a family.

    Exact duplicates count once in Holm's correction. They occur when the same runs have two names.
    """
    distinct = [difference for difference in dict.fromkeys(family) if difference.testable]
    differ = holm([difference.p for difference in distinct])
    agree = holm([d.p_equivalent(thresholds.margin, thresholds.one_row) for d in distinct])
    verdicts = {
        difference: _verdict(difference, p_differ, p_agree, thresholds, len(distinct))
        for difference, p_differ, p_agree in zip(distinct, differ, agree, strict=True)
    }
    return [verdicts.get(difference) or _untested(difference) for difference in family]


def _untested(difference: Difference) -> Verdict:
    """Return the verdict on a difference whose variance is partly unknown."""
    if math.isnan(difference.row_variance):
        return Verdict("unresolved", "its stored scores cannot be resampled without the data")
    reason = f"fewer than {MIN_SEEDS} seeds: the interval covers the test rows, and not training"
    return Verdict("unresolved", reason, seeds_needed=MIN_SEEDS)


def _verdict(
    difference: Difference, p_differ: float, p_agree: float, thresholds: Thresholds, tests: int
) -> Verdict:
    """Return the verdict on a difference, given its p-values adjusted for ``tests`` tests."""
    # Equivalence comes first, because a difference may be real and yet too small to matter.
    if p_agree <= LEVEL:
        return Verdict("equivalent", f"within {thresholds.margin:g}", p_differ, p_agree)
    if p_differ <= LEVEL:
        better = (difference.mean > 0) == thresholds.higher_is_better
        reason = "real, but small" if abs(difference.mean) < thresholds.margin else ""
        return Verdict("better" if better else "worse", reason, p_differ, p_agree)
    seeds, factor = to_settle(difference, thresholds.margin, tests)
    if difference.error < thresholds.one_row:  # the test set is too small to show any difference
        factor = max(factor, 2, 4 * thresholds.one_row / (thresholds.margin or math.inf))
    factor = _rounded(factor)
    seeds = seeds if seeds < 20 else int(_rounded(seeds))
    reason = f"{_remedy(seeds, difference.seeds, factor, thresholds.rows)} would settle it"
    return Verdict("unresolved", reason, p_differ, p_agree, seeds, factor)


def _rounded(value: float) -> float:
    """Round to a whole number with at most two significant digits."""
    return float(f"{value:.2g}") if value >= 10 else round(value)


def _remedy(seeds: int, seeds_so_far: int, factor: float, rows: int | None) -> str:
    """Return what would settle a comparison in words, such as "about 20 seeds"."""
    if seeds > MOST_TO_NAME:
        return "far more seeds and test data"
    more_seeds = f"about {seeds} seeds"
    if factor <= 1:
        return more_seeds
    size = f"{_rounded(factor * rows):,.0f} rows" if rows else f"{factor:,.0f} times as much"
    more_rows = f"more test data (about {size})" if factor <= MOST_TO_NAME else "far more test data"
    return f"{more_rows} and {more_seeds}" if seeds > seeds_so_far else more_rows
