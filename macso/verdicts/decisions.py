"""From a family of differences to `better`, `worse`, `equivalent` or `unresolved`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from macso.verdicts.statistics import LEVEL, MIN_SEEDS, Difference, holm, to_settle

MOST_SEEDS = 1000  # that are worth naming as a number


@dataclass(frozen=True)
class Thresholds:
    """What a family's differences mean."""

    higher_is_better: bool
    margin: float
    rows: int | None  # of the test set; None for shifted sets, whose sizes may differ
    one_row: float  # about the most that one test row moves the metric


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str = ""
    p_adjusted: float = math.nan
    p_equivalent: float = math.nan  # adjusted too
    seeds_needed: int | None = None
    test_data_factor: float | None = None


def judge(family: Sequence[Difference], thresholds: Thresholds) -> list[Verdict]:
    """Holm's correction covers the family. Exact duplicates, as of one set of runs under two names,
    count once."""
    distinct = [difference for difference in dict.fromkeys(family) if difference.testable]
    differ = holm([difference.p for difference in distinct])
    agree = holm(
        [difference.p_beyond(thresholds.margin, thresholds.one_row) for difference in distinct]
    )
    verdicts = {
        difference: _verdict(difference, p_differ, p_agree, thresholds, len(distinct))
        for difference, p_differ, p_agree in zip(distinct, differ, agree, strict=True)
    }
    return [verdicts.get(difference) or _untested(difference) for difference in family]


def _untested(difference: Difference) -> Verdict:
    if math.isnan(difference.of_rows):
        return Verdict("unresolved", "its stored scores cannot be resampled without the data")
    reason = f"fewer than {MIN_SEEDS} seeds: the interval covers the test rows, and not training"
    return Verdict("unresolved", reason, seeds_needed=MIN_SEEDS)


def _verdict(
    difference: Difference, p_differ: float, p_agree: float, thresholds: Thresholds, family: int
) -> Verdict:
    # Equivalence comes first: a difference may be real, and too small to matter.
    if p_agree <= LEVEL:
        return Verdict("equivalent", f"within {thresholds.margin:g}", p_differ, p_agree)
    if p_differ <= LEVEL:
        better = (difference.mean > 0) == thresholds.higher_is_better
        reason = "real, but small" if abs(difference.mean) < thresholds.margin else ""
        return Verdict("better" if better else "worse", reason, p_differ, p_agree)
    seeds, factor = to_settle(difference, thresholds.margin, family)
    if difference.error < thresholds.one_row:  # too few rows for any difference to have shown
        factor = max(factor, 2, 4 * thresholds.one_row / (thresholds.margin or math.inf))
    factor = _rounded(factor)
    seeds = seeds if seeds < 20 else int(_rounded(seeds))
    reason = f"{remedy(seeds, difference.seeds, factor, thresholds.rows)} would settle it"
    return Verdict("unresolved", reason, p_differ, p_agree, seeds, factor)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}") if value >= 10 else round(value)


def remedy(seeds: int, seeds_so_far: int, factor: float, rows: int | None = None) -> str:
    """Such as "about 20 seeds"."""
    if seeds > MOST_SEEDS:
        return "far more seeds and test data"
    more_seeds = f"about {seeds} seeds"
    if factor <= 1:
        return more_seeds
    amount = f"{_rounded(factor * rows):,.0f} rows" if rows else f"{factor:,.0f} times as much"
    more_rows = f"more test data (about {amount})" if factor <= 1000 else "far more test data"
    return f"{more_rows} and {more_seeds}" if seeds > seeds_so_far else more_rows
