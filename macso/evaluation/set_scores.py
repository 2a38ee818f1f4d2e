"""Scores given prediction sets: how often they hold the true class, and how large they are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from macso.conformal.cutoffs import count_of, group_sizes
from macso.evaluation.assessment import Estimate
from macso.metrics.inputs import Array
from macso.metrics.resampled import numbered
from macso.predictions.base import Predictions


@dataclass(frozen=True)
class SetScores:
    """The scores of some sets. If the rows form groups, every group counts equally.

    Attributes:
        coverage: the share of the sets that hold the true class.
        size: the mean number of classes in a set.
        class_gap: the mean distance of a class's coverage from the target, over the classes that
            have rows.
        empty: the share of the sets that hold no class.
    """

    coverage: float
    size: float
    class_gap: float
    empty: float


@dataclass(frozen=True)
class SetCheck:
    """How a shipped model's sets do on new rows. `coverage` has its 95% interval."""

    target: float
    coverage: Estimate
    size: float
    class_gap: float
    empty: float


class RowWeights(NamedTuple):
    """The weights with which rows count, so that every group counts equally.

    Attributes:
        overall: these sum to 1 in each group.
        in_class: these sum to 1 over the rows of one class in one group.
    """

    overall: Array
    in_class: Array

    @classmethod
    def of(cls, predictions: Predictions) -> "RowWeights":
        labels, groups = predictions.labels, predictions.groups
        if groups is None:
            return cls(np.ones(len(labels)), np.ones(len(labels)))
        numbers = numbered(groups)
        cells = numbers * predictions.probs.shape[1] + labels
        return cls(1 / group_sizes(numbers), 1 / group_sizes(cells))


def score_sets(
    covered: Array, sizes: Array, labels: Array, weights: RowWeights, target: float
) -> SetScores:
    """Return the scores of sets, given whether each holds the true class, and its size."""
    total = weights.overall.sum()
    coverage, size, empty = (
        (x * weights.overall).sum() / total for x in (covered, sizes, sizes == 0)
    )
    hits, totals = (np.bincount(labels, x) for x in (weights.in_class * covered, weights.in_class))
    gap = np.abs(hits[totals > 0] / totals[totals > 0] - target).mean()
    return SetScores(float(coverage), float(size), float(gap), float(empty))


def check_sets(sets: Array, predictions: Predictions, target: float) -> SetCheck:
    """Return the scores of sets whose cutoffs were fitted on other rows."""
    labels, weights = predictions.labels, RowWeights.of(predictions)
    found = score_sets(sets[np.arange(len(sets)), labels], sets.sum(1), labels, weights, target)
    # Clopper and Pearson's interval. A group's share of covered rows varies no more than one row.
    count = count_of(len(sets), predictions.groups)
    hits, tail = found.coverage * count, 0.025
    low = betaincinv(hits, count - hits + 1, tail) if hits > 0 else 0
    high = betaincinv(hits + 1, count - hits, 1 - tail) if hits < count else 1
    coverage = Estimate(found.coverage, float(low), float(high))
    return SetCheck(target, coverage, found.size, found.class_gap, found.empty)
