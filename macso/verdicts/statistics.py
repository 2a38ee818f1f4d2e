"""Measures a paired difference between two methods, with its confidence interval and p-values.

The uncertainty covers the seeds and the test rows together. docs/verdicts.md gives the formulas.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from macso.metrics.inputs import Array

LEVEL, POWER = 0.05, 0.8
MIN_SEEDS = MIN_GROUPS = 3
# On a small test set the bootstrap's variance is itself uncertain, so it gets few degrees of
# freedom. Binned errors suffer most, because their variance depends on the signs of a few bins.
# At 600 rows, these values keep false verdicts at 5%.
ROWS_PER_DOF, MIN_DOF = 50, 4


@dataclass(frozen=True)
class Difference:
    """A mean difference over seeds, and the two parts of its variance. An unknown part is NaN."""

    seeds: int
    mean: float
    seed_variance: float
    row_variance: float
    dof: float  # the degrees of freedom of the t-distribution

    @property
    def testable(self) -> bool:
        """Return whether both parts of the variance are known."""
        return not math.isnan(self.seed_variance + self.row_variance)

    @property
    def error(self) -> float:
        """Return the standard error. With too few seeds, it covers only the test rows."""
        return math.sqrt(self.row_variance + (self.seed_variance if self.testable else 0))

    @property
    def interval(self) -> tuple[float, float]:
        """Return the 95% confidence interval of the mean."""
        half_width = self.error * float(stdtrit(self.dof, 1 - LEVEL / 2))
        return self.mean - half_width, self.mean + half_width

    @property
    def p(self) -> float:
        """Return the two-sided p-value against a true difference of 0."""
        if not self.testable:
            return math.nan
        if self.error == 0:
            return float(self.mean == 0)
        return 2 * float(stdtr(self.dof, -abs(self.mean) / self.error))

    def p_equivalent(self, margin: float, min_error: float) -> float:
        """Return the p-value against a true difference of ``margin`` or more in either direction.

        This is the larger p-value of two one-sided tests. The standard error counts as at least
        ``min_error``, since methods that agree on every row of a small test set may still differ.
        """
        return float(stdtr(self.dof, (abs(self.mean) - margin) / max(self.error, min_error)))


def paired(
    gaps: Array, resampled: Array | None, rows: float = math.inf, groups: float | None = None
) -> Difference:
    """Return the mean difference between two methods, with its variance.

    ``gaps`` holds the difference on each seed. ``resampled`` holds it again, with a row for each
    seed and a column for each bootstrap weighting of the ``rows`` test rows. If the weightings
    draw whole groups of rows, ``groups`` is the effective number of groups.
    """
    seeds, mean = len(gaps), float(gaps.mean())
    if resampled is None or (groups and groups < MIN_GROUPS):
        return Difference(seeds, mean, math.nan, math.nan, math.nan)
    weightings = resampled.shape[1]
    row_dof = min(weightings - 1, max(MIN_DOF, rows / ROWS_PER_DOF))
    if groups:  # Bessel's correction, since a bootstrap of few groups understates their variance
        resampled = resampled * math.sqrt(groups / (groups - 1))
        row_dof = min(row_dof, groups - 1)
    by_weighting = resampled.mean(0)
    row_variance = float(by_weighting.var(ddof=1))
    if seeds < MIN_SEEDS:
        return Difference(seeds, mean, math.nan, row_variance, row_dof)
    seed_variance = float(gaps.var(ddof=1)) / seeds
    # Both variances include the interaction of seeds and rows, which must count only once.
    residuals = resampled - resampled.mean(1, keepdims=True) - by_weighting + resampled.mean()
    interaction = float(np.square(residuals).sum()) / ((seeds - 1) * (weightings - 1) * seeds)
    row_variance = max(row_variance - interaction, 0)
    # The Welch-Satterthwaite equation gives the degrees of freedom.
    denominator = seed_variance**2 / (seeds - 1) + row_variance**2 / row_dof
    dof = (seed_variance + row_variance) ** 2 / denominator if denominator else seeds - 1
    return Difference(seeds, mean, seed_variance, row_variance, dof)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction. A NaN was not tested, and does not count."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    adjusted, highest = list(p_values), 0.0
    for rank, (p, index) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        adjusted[index] = highest
    return adjusted


def to_settle(difference: Difference, margin: float, family_size: int) -> tuple[int, float]:
    """Return the seeds, and the multiple of the test rows, that would probably give a verdict.

    The verdict may be a difference or equivalence, whichever is easier to show. The measured
    difference is taken for the true difference, so the result is only a rough guide.
    """
    size, level = abs(difference.mean), LEVEL / family_size
    error_to_differ = size / (ndtri(1 - level / 2) + ndtri(POWER))
    error_to_agree = (margin - size) / (ndtri(1 - level) + ndtri(POWER))
    allowed = max(float(error_to_differ), float(error_to_agree), 1e-9) ** 2
    # More seeds are enough only if the rows' variance leaves room within the allowed variance.
    # Otherwise the test set grows too, until the rows take half of the allowed variance.
    row_variance = difference.row_variance
    factor = 1.0 if row_variance < 0.8 * allowed else max(2, 2 * row_variance / allowed)
    seeds = difference.seed_variance * difference.seeds / (allowed - row_variance / factor)
    seeds += 2  # for the heavier tails of the t-distribution
    fewest = difference.seeds + 1 if factor == 1 else difference.seeds  # something must grow
    return max(math.ceil(seeds), fewest), factor
