"""Predictions, from a run, an ensemble or a user's file alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, TopLabel, log_softmax, softmax, top_label
from macso.metrics.ranking import Ranking, doubt
from macso.metrics.resampled import group_weightings, weightings


def pooled(logits: Sequence[Array]) -> Array:
    """Logits whose softmax is the mean of an ensemble's members' probabilities."""
    if len(logits) == 1:
        return logits[0]
    return np.logaddexp.reduce([log_softmax(member) for member in logits]) - math.log(len(logits))


@dataclass(frozen=True)
class Predictions:
    probs: Array
    labels: Array
    stored_logits: Array | None = None  # None if only the probabilities are known
    classes: tuple[str, ...] = ()  # their names, where a user's file gives them
    ids: Array | None = None  # of the rows, likewise
    groups: Array | None = None  # equal for rows that are not independent, such as one patient's

    @classmethod
    def of_logits(cls, logits: ArrayLike, labels: ArrayLike, groups: Array | None = None) -> Self:
        return cls(softmax(logits), np.asarray(labels), np.asarray(logits), groups=groups)

    @cached_property
    def weights(self) -> Array:
        """How often each of the bootstrap's weightings draws each row."""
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
        if self.stored_logits is not None:
            return self.stored_logits
        # A 0 is a rounded value. Taken at its word, one of them would decide a calibrator's fit.
        probs = self.probs.astype(np.float64)
        return np.log(np.maximum(probs, min(probs[probs > 0].min(), 0.01) / 2))
