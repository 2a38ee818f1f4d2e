"""Discrimination: how well the predicted risks rank the events above the other rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.events import Risks, undefined
from macso.metrics.inputs import Array


class Levels(NamedTuple):
    """The distinct scores of some rows, from the highest down. Both classes must occur.

    Attributes:
        of_row: each row's level.
        events: the number of events at each level.
        others: the number of other rows at each level.
    """

    of_row: Array
    events: Array
    others: Array

    @classmethod
    def of(cls, scores: Array, happened: Array) -> "Levels":
        _, of_row, rows = np.unique(-scores, return_inverse=True, return_counts=True)
        events = np.bincount(of_row, happened)
        return cls(of_row, events, rows - events)

    @property
    def events_above(self) -> Array:
        """Return the share of the events that lie above each level. A tie counts half."""
        return (self.events.cumsum() - self.events / 2) / self.events.sum()

    @property
    def others_below(self) -> Array:
        """Return the share of the other rows that lie below each level. A tie counts half."""
        return 1 - (self.others.cumsum() - self.others / 2) / self.others.sum()

    @property
    def precision(self) -> Array:
        """Return the share of events among the rows at or above each level."""
        return self.events.cumsum() / (self.events + self.others).cumsum()

    @property
    def auroc(self) -> float:
        return float(self.events @ self.others_below / self.events.sum())

    @property
    def average_precision(self) -> float:
        return float(self.events @ self.precision / self.events.sum())


def auroc(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the probability that an event has a higher risk than a row without the event.

    This is the area under the ROC curve, which is also called the c-statistic. A tie counts half.

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.

    Returns:
        The area, from 0 to 1. Higher is better, and 0.5 is chance. It is NaN, with a warning, if
        only one class occurs.

    Example:
        >>> from macso.metrics import auroc
        >>> auroc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])  # three of four pairs are in the right order
        0.75
    """
    rows = Risks.of(probs, labels)
    if rows.one_class:
        return undefined("AUROC", rows.one_class)
    return Levels.of(rows.risks, rows.happened).auroc


def average_precision(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the mean, over the events, of the share of events among the rows of at least its risk.

    This is the area under the precision-recall curve, without interpolation.

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.

    Returns:
        The area, from 0 to 1. Higher is better, and chance is the share of events. It is NaN, with
        a warning, if only one class occurs.

    Example:
        >>> from macso.metrics import average_precision
        >>> round(average_precision([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]), 4)  # (1 + 2/3) / 2
        0.8333
    """
    rows = Risks.of(probs, labels)
    if rows.one_class:
        return undefined("average precision", rows.one_class)
    return Levels.of(rows.risks, rows.happened).average_precision
