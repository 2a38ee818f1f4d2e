"""Computes 95% intervals from formulas, for rows that may come in groups.

The bootstrap's intervals are too narrow if there are few events, since it cannot draw an event
that it has not seen. So each statistic has two variances here, and the larger one is used. One
comes from a model of independent rows, and holds with few events. The other is the sandwich
estimate, which needs no model and allows for groups.

The sandwich estimate starts from each row's *influence*: how much the statistic changes when that
row is counted once more.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from macso.evaluation.assessment import Estimate
from macso.metrics.inputs import Array
from macso.metrics.resampled import equal_groups

Z = 1.959963984540054  # a normal variable is this close to its mean, in sd, with probability 95%
ONE_GROUP = "All rows belong to one group, so the intervals hold for that group alone."


def t_quantile(freedom: float) -> float:
    """Return the number that stands for `Z` if a variance has few degrees of freedom."""
    from scipy.special import stdtrit  # a slow import, which independent rows do not need

    return float(stdtrit(freedom, 0.975))


def estimate(value: float, low: float, high: float) -> Estimate | None:
    """Return a value with its interval, or None unless all three numbers are finite."""
    if not np.isfinite([value, low, high]).all():
        return None
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def wilson(share: ArrayLike, rows: ArrayLike) -> tuple[Array, Array]:
    """Return the limits of Wilson's interval for a share of some independent rows."""
    p, pull = np.asarray(share), Z**2 / np.asarray(rows)
    reach = np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    low, high = ((p + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return low.clip(0, p), high.clip(p, 1)


class Sample:
    """The rows that a statistic is computed on, with the groups that they form.

    Args:
        groups: equal for rows that are not independent, or None if all are.
        marked: whether each row is an event, or with many classes, whether it is predicted wrongly.
    """

    def __init__(self, groups: Array | None, marked: Array) -> None:
        self.rows, self.marked = len(marked), marked
        self.groups: Array | None = None  # numbered from 0
        self.count = self.rows  # of the independent units, which are groups or rows
        self.notes: list[str] = []
        if groups is not None:
            names, numbers = np.unique(groups, return_inverse=True)
            if 1 < len(names) < self.rows:
                self.groups, self.count = numbers, len(names)
            elif len(names) < self.rows:
                self.notes.append(ONE_GROUP)

    @cached_property
    def effective(self) -> float:
        """Return the number of independent rows that these would equal, if a group's rows agree."""
        return self.rows if self.groups is None else equal_groups(np.bincount(self.groups))

    @cached_property
    def quantile(self) -> float:
        """Return how many standard errors an interval reaches to each side."""
        if self.groups is None:
            return Z
        freedom = self.effective - 1
        # The rarer outcome may lie in a few of the groups. Then only those tell how groups differ,
        # which matters as far as such rows share a group (Satterthwaite, 1946).
        rarer = self.marked if self.marked.mean() < 0.5 else ~self.marked
        if rarer.any():
            groups = equal_groups(np.bincount(self.groups, rarer))
            shared = max(1 - groups / rarer.sum(), 1e-3)
            freedom = min(freedom, max(groups - 1, 1) / shared**2)
        return t_quantile(max(freedom, 1))

    def covariance(self, influences: Array) -> Array:
        """Return the sandwich estimate, given influences of shape (statistics, rows)."""
        if self.groups is not None:
            influences = np.array([np.bincount(self.groups, row) for row in influences])
        return influences @ influences.T * self.count / max(self.count - 1, 1)

    def variance(self, influence: Array) -> float:
        """Return the sandwich estimate of one statistic's variance."""
        return float(self.covariance(influence[None])[0, 0])

    def reach(self, influence: Array, modelled: float = 0) -> float:
        """Return half of an interval's width. ``modelled`` is the variance under the model."""
        return self.quantile * math.sqrt(max(self.variance(influence), modelled))

    def inflation(self, influence: Array, modelled: float) -> float:
        """Return the factor on the model's variance that gives an interval its full width.

        If the model's variance is 0, the rows show nothing of how alike the rows of a group are.
        They are then taken to be copies.
        """
        if modelled < 1e-30:
            return self.rows / self.effective
        return (self.reach(influence, modelled) / Z) ** 2 / modelled

    def share(self, marked: Array) -> Estimate | None:
        """Return the share of the rows that are marked."""
        share = float(marked.mean())
        inflation = self.inflation((marked - share) / self.rows, share * (1 - share) / self.rows)
        return estimate(share, *map(float, wilson(share, self.rows / inflation)))

    def mean(self, values: Array, most: float = math.inf, modelled: float = 0) -> Estimate | None:
        """Return the mean of values from 0 to ``most``. One row gives no interval, and so None.

        A few large values often decide the mean. So, as for a count, its variance is taken to grow
        with its true value, and the interval reaches further up than down.
        """
        if self.rows < 2:
            return None
        mean = float(values.mean())
        reach = self.reach((values - mean) / self.rows, modelled)
        pull = reach**2 / (2 * mean) if mean else 0
        half = math.hypot(reach, pull)
        return estimate(mean, max(mean + pull - half, 0), min(mean + pull + half, most))
