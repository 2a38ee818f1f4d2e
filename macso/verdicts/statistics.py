"""Paired differences, with their uncertainty over seeds and test rows together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from macso.metrics.inputs import Array

LEVEL, POWER = 0.05, 0.8
MIN_SEEDS = MIN_GROUPS = 3
# On a small test set the bootstrap's variance is itself uncertain, most of all for binned errors,
# where it hangs on the signs of a few bins. At 600 rows, this keeps false verdicts at 5%.
ROWS_PER_FREEDOM, LEAST_FREEDOM = 50, 4


@dataclass(frozen=True)
class Difference:
    """A mean over seeds, and the two parts of its variance. A part that is unknown is NaN."""

    seeds: int
    mean: float
    of_seeds: float
    of_rows: float
    freedom: float

    @property
    def testable(self) -> bool:
        return not math.isnan(self.of_seeds + self.of_rows)

    @property
    def error(self) -> float:
        """The standard error. With too few seeds it covers the test rows alone."""
        return math.sqrt(self.of_rows + (0 if math.isnan(self.of_seeds) else self.of_seeds))

    @property
    def interval(self) -> tuple[float, float]:
        half = self.error * float(stdtrit(self.freedom, 1 - LEVEL / 2))
        return self.mean - half, self.mean + half

    @property
    def p(self) -> float:
        """Two-sided, against a difference of 0."""
        if not self.testable:
            return math.nan
        if self.error == 0:
            return float(self.mean == 0)
        return 2 * float(stdtr(self.freedom, -abs(self.mean) / self.error))

    def p_beyond(self, margin: float, least_error: float) -> float:
        """The larger of two one-sided p-values, against a difference of ``margin`` either way.

        Methods that agree on every row of a small test set show no error, and yet may differ.
        """
        if not self.testable:
            return math.nan
        return float(stdtr(self.freedom, (abs(self.mean) - margin) / max(self.error, least_error)))


def paired(
    gaps: Array, resampled: Array | None, rows: float = math.inf, groups: float | None = None
) -> Difference:
    """From each seed's difference, and a row per seed of it under each weighting of the test rows.

    Seeds' differences hold the luck of training, and of training with these very rows. The
    weightings show the luck of the rows, less that second part, which would else count twice.
    ``groups`` is their effective number, if the weightings draw whole groups.
    """
    seeds, mean = len(gaps), float(gaps.mean())
    if resampled is None or (groups and groups < MIN_GROUPS):
        return Difference(seeds, mean, math.nan, math.nan, math.nan)
    if groups:  # drawing few groups understates their variance, as dividing by n does
        resampled = resampled * math.sqrt(groups / (groups - 1))
    weightings, by_weighting = resampled.shape[1], resampled.mean(0)
    of_rows = float(by_weighting.var(ddof=1))
    rows_freedom = min(weightings - 1, max(LEAST_FREEDOM, rows / ROWS_PER_FREEDOM))
    rows_freedom = min(rows_freedom, groups - 1) if groups else rows_freedom
    if seeds < MIN_SEEDS:
        return Difference(seeds, mean, math.nan, of_rows, rows_freedom)
    of_seeds = float(gaps.var(ddof=1)) / seeds
    residuals = resampled - resampled.mean(1, keepdims=True) - by_weighting + resampled.mean()
    of_both = float(np.square(residuals).sum()) / ((seeds - 1) * (weightings - 1) * seeds)
    of_rows = max(of_rows - of_both, 0)
    # Welch and Satterthwaite's degrees of freedom.
    spread = of_seeds**2 / (seeds - 1) + of_rows**2 / rows_freedom
    freedom = (of_seeds + of_rows) ** 2 / spread if spread else seeds - 1
    return Difference(seeds, mean, of_seeds, of_rows, freedom)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values. Those that are NaN were not tested, and do not count."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if not math.isnan(p))
    adjusted, highest = list(p_values), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        adjusted[place] = highest
    return adjusted


def to_settle(difference: Difference, margin: float, family: int) -> tuple[int, float]:
    """About how many seeds, and how many times the test rows, would give a verdict of either kind.

    It takes the measured difference for the true one, so it is a rough guide.
    """
    size, level = abs(difference.mean), LEVEL / family
    to_differ = size / (ndtri(1 - level / 2) + ndtri(POWER))
    to_agree = (margin - size) / (ndtri(1 - level) + ndtri(POWER))
    allowed = max(float(to_differ), float(to_agree), 1e-9) ** 2
    # Seeds alone can do it only if the rows leave them room. Otherwise the two share it equally.
    rows = 1.0 if difference.of_rows < 0.8 * allowed else max(2, 2 * difference.of_rows / allowed)
    seeds = difference.of_seeds * difference.seeds / (allowed - difference.of_rows / rows)
    seeds += 2  # for the t-distribution's tails
    fewest = difference.seeds + 1 if rows == 1 else difference.seeds  # something must grow
    return max(math.ceil(seeds), fewest), rows
