"""The `Predictions` type, which serves for a run, an ensemble and a user's file alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, TopLabel, log_softmax, softmax, top_label
from macso.metrics.ranking import Ranking, doubt
from macso.metrics.resampled import group_weightings, weightings


def pooled(logits: Sequence[Array]) -> Array:
    """Return logits whose softmax is the mean of an ensemble's members' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return np.logaddexp.reduce([log_softmax(member) for member in logits]) - math.log(len(logits))


@dataclass(frozen=True)
class Predictions:
    """A model's probabilities for some rows, with the true labels.

    Attributes:
        probs: an array with a row for each sample and a column for each class.
        labels: each row's true class, as a column index.
        stored_logits: the logits, or None if only the probabilities are known.
        classes: the names of the classes, if a user's file gives them.
        ids: the names of the rows, if a user's file gives them.
        groups: equal for rows that are not independent, such as the visits of one patient.
        subgroups: by a column's name, each row's value in it, if a user asks for such columns.
    """

    probs: Array
    labels: Array
    stored_logits: Array | None = None
    classes: tuple[str, ...] = ()
    ids: Array | None = None
    groups: Array | None = None
    subgroups: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of_logits(cls, logits: ArrayLike, labels: ArrayLike, groups: Array | None = None) -> Self:
        return cls(softmax(logits), np.asarray(labels), np.asarray(logits), groups=groups)

    @cached_property
    def weights(self) -> Array:
        """Return how often each row is drawn, with a column for each bootstrap sample."""
        if self.groups is None:
            return weightings(len(self.labels))
        return group_weightings(self.groups)

    @cached_property
    def top(self) -> TopLabel:
        return top_label(self.probs, self.labels)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(doubt(self.probs), ~self.top.right)

    @property
    def logits(self) -> Array:
        """Return the stored logits, or else the logarithms of the probabilities."""
        if self.stored_logits is not None:
            return self.stored_logits
        # A probability of 0 comes from rounding. Its logarithm would dominate a calibrator's fit.
        probs = self.probs.astype(np.float64)
        return np.log(np.maximum(probs, min(probs[probs > 0].min(), 0.01) / 2))
