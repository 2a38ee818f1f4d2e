"""Checks the input of the metrics for two classes, and tells when such a metric has no value.

One class is the *event*, and its predicted probability is a row's *risk*.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_array, blocks

ROUNDING = 1e-6  # logits that all lie this close together count as equal


@dataclass(frozen=True)
class Risks:
    """Each row's predicted risk, its logit, and whether the event happened."""

    risks: Array
    logits: Array
    happened: Array

    @classmethod
    def of(cls, probs: ArrayLike, labels: ArrayLike, event: int = 1) -> Self:
        """Check probabilities of shape (rows, 2), or a vector of the probabilities of class 1."""
        matrix = _two_columns(probs)
        checked = list(blocks(matrix, labels))
        values = np.concatenate([block.values for block in checked])
        happened = np.concatenate([block.labels for block in checked]) == event
        # A probability of 0 comes from rounding. Its infinite logit would decide a fit by itself.
        smallest = max(min(values[values > 0].min(), 0.01) / 2, np.finfo(np.float64).tiny)
        logs = np.log(np.maximum(values, smallest))
        return cls(values[:, event].copy(), logs[:, event] - logs[:, 1 - event], happened)

    def take(self, rows: Array) -> Self:
        return type(self)(self.risks[rows], self.logits[rows], self.happened[rows])

    @cached_property
    def events(self) -> int:
        return int(np.count_nonzero(self.happened))

    @property
    def one_class(self) -> str:
        """Return a clause that says which class is absent, or "" if both occur."""
        if self.events == 0:
            return "no row is an event"
        return "every row is an event" if self.events == len(self.happened) else ""

    @cached_property
    def constant(self) -> str:
        """Return a clause that says so if all rows have the same risk, or else ""."""
        return "every row has the same risk" if np.ptp(self.logits) < ROUNDING else ""

    @cached_property
    def separated(self) -> str:
        """Return a clause that says so if one threshold parts the two classes, or else ""."""
        if self.one_class or self.constant:
            return ""
        events, others = self.logits[self.happened], self.logits[~self.happened]
        overlap = events.min() < others.max() and others.min() < events.max()
        return "" if overlap else "the risks separate the two classes completely"


def _two_columns(probs: ArrayLike) -> Array:
    """Return the probabilities with a column for each class."""
    values = as_array(probs)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 1 and values.dtype.kind in "fiub":
        risks = values.astype(np.float64)
        if (bad := ~((risks >= 0) & (risks <= 1))).any():
            raise ValueError(
                f"the risk in row {bad.argmax()} is {risks[bad][0]:g}, but a risk is a probability "
                "from 0 to 1"
            )
        return np.column_stack([1 - risks, risks])
    if values.ndim == 2 and values.shape[1] > 2:
        raise ValueError(f"this metric is for two classes, but there are {values.shape[1]}")
    return values


def undefined(metric: str, cause: str) -> float:
    """Warn the caller of a metric that it has no value, and return NaN."""
    warnings.warn(f"{metric} is undefined, because {cause}", stacklevel=3)
    return float("nan")
