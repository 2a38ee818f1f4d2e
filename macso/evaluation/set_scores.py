"""Scores given prediction sets: how often they hold the true class, and how large they are."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from macso.conformal import ConformalSets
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


def row_weights(predictions: Predictions, by_class: bool = False) -> Array:
    """Return weights that sum to 1 in each group, or ``by_class`` in each class of each group."""
    if predictions.groups is None:
        return np.ones(len(predictions.labels))
    cells = numbered(predictions.groups)
    if by_class:
        cells = cells * predictions.probs.shape[1] + predictions.labels
    return 1 / group_sizes(cells)


def score_sets(sets: Array, predictions: Predictions, target: float) -> SetScores:
    """Return the scores of boolean sets of shape (rows, classes), whose coverage aims at target."""
    labels = predictions.labels
    return score_rows(sets[np.arange(len(sets)), labels], sets.sum(1), predictions, target)


def score_rows(covered: Array, sizes: Array, predictions: Predictions, target: float) -> SetScores:
    """Return the scores of sets, given whether each holds the true class, and its size."""
    weights, in_class = row_weights(predictions), row_weights(predictions, by_class=True)
    coverage, size, empty = (np.average(x, weights=weights) for x in (covered, sizes, sizes == 0))
    hits, totals = (np.bincount(predictions.labels, x) for x in (in_class * covered, in_class))
    gap = np.abs(hits[totals > 0] / totals[totals > 0] - target).mean()
    return SetScores(float(coverage), float(size), float(gap), float(empty))


def check_sets(sets: Array, predictions: Predictions, target: float) -> SetCheck:
    """Return the scores of sets whose cutoffs were fitted on other rows."""
    found = score_sets(sets, predictions, target)
    # Clopper and Pearson's interval. A group's share of covered rows varies no more than one row.
    count = count_of(len(sets), predictions.groups)
    hits, tail = found.coverage * count, 0.025
    low = betaincinv(hits, count - hits + 1, tail) if hits > 0 else 0
    high = betaincinv(hits + 1, count - hits, 1 - tail) if hits < count else 1
    coverage = Estimate(found.coverage, float(low), float(high))
    return SetCheck(target, coverage, found.size, found.class_gap, found.empty)


def first_half(predictions: Predictions) -> Array:
    """Return a mask of half of the rows, or of the groups. It is the same for every model."""
    rows, groups = len(predictions.labels), predictions.groups
    numbers = np.arange(rows) if groups is None else numbered(groups)
    return (np.random.RandomState(0).permutation(numbers.max() + 1) % 2 == 0)[numbers]


def cross_fitted(kind: ConformalSets, predictions: Predictions) -> Array:
    """Return the sets of the rows, where each half of the rows sets the other half's cutoffs."""
    probs, labels, groups = predictions.probs, predictions.labels, predictions.groups
    first, sets = first_half(predictions), np.ones(probs.shape, bool)
    if first.all():
        return sets
    for half in (first, ~first):
        with warnings.catch_warnings(action="ignore"):  # The sizes show that the sets are full.
            fitted = replace(kind).fit(
                probs[half], labels[half], None if groups is None else groups[half]
            )
        sets[~half] = fitted.predict(probs[~half])
    return sets
