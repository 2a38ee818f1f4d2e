"""Rows in the order of their confidence, and the areas under curves over that order.

Equal confidences are accepted or rejected together, so no result depends on the rows' order.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.cells import means_by_cell, rows_drawn
from macso.metrics.inputs import Array, TopLabel, as_matrix, blocks, row_max, top_label

SATURATED = 1e-9  # below this, 1 - confidence has too few digits left
VALUES_AT_A_TIME, ROUGH_THRESHOLDS = 2**20, 256


class Areas(NamedTuple):
    """Each has a value per weighting. The last two are NaN unless there are good and bad rows."""

    aurc: Array
    augrc: Array
    auroc: Array
    fpr95: Array


def doubt(probs: ArrayLike) -> Array:
    """``1 - confidence``. Where that would round to 0, the other probabilities still tell."""
    matrix, found = as_matrix(probs, "probabilities"), []
    for values, sums, _ in blocks(matrix, np.zeros(len(matrix), np.intp)):
        rest = 1 - row_max(values) / sums
        certain = values[rest < SATURATED]
        rest[rest < SATURATED] = np.where(certain > 0.5, 0, certain).sum(1)
        found.append(rest)
    return np.concatenate(found)


class Ranking:
    """From the most confident row to the least. A bad row is a wrong one, or an unfamiliar one."""

    def __init__(self, doubts: Array, bad: Array) -> None:
        self.order = np.argsort(doubts)
        self.bad = np.asarray(bad, bool)[self.order]
        self.ends = np.flatnonzero(np.diff(doubts[self.order], append=np.inf))  # of runs of ties
        self._last: tuple[Array, Areas] | None = None

    @classmethod
    def of(cls, probs: "ArrayLike | Ranking", labels: ArrayLike) -> "Ranking":
        if isinstance(probs, Ranking):
            return probs
        confidence, right = top_label(probs, labels)
        return cls(1 - confidence if isinstance(probs, TopLabel) else doubt(probs), ~right)

    def accepted(self, weights: Array | None = None) -> tuple[Array, Array]:
        """By weighting and threshold: how many rows are accepted, and how many of those are bad."""
        each = np.ones((1, len(self.order)), np.uint8) if weights is None else weights[self.order].T
        rows, bad = np.cumsum(each, 1, np.int32), np.cumsum(each * self.bad, 1, np.int32)
        has_ties = len(self.ends) < len(self.order)
        return (rows[:, self.ends], bad[:, self.ends]) if has_ties else (rows, bad)

    @cached_property
    def areas(self) -> Areas:
        return _areas(*self.accepted())

    def weighted_areas(self, weights: Array) -> Areas:
        count = min(1 + weights.size // VALUES_AT_A_TIME, weights.shape[1])
        parts = np.array_split(weights, count, axis=1)
        found = zip(*(_areas(*self.accepted(part)) for part in parts), strict=True)
        return Areas(*map(np.concatenate, found))

    def rough_areas(self, weights: Array) -> Areas:
        """What each weighting changes is measured at a few thresholds, which lie closest at the two
        ends. Several metrics ask for the same, so the last answer is kept."""
        if self._last is None or self._last[0] is not weights:
            size, turn = len(self.order), np.linspace(0, np.pi, ROUGH_THRESHOLDS)
            wanted = ((size - 1) * (1 - np.cos(turn)) / 2).round()
            ends = np.unique(self.ends[np.searchsorted(self.ends, wanted)])
            place = np.empty(size, np.intp)
            place[self.order] = (
                2 * np.arange(len(ends)).repeat(np.diff(ends, prepend=-1)) + self.bad
            )
            shares = means_by_cell(place, np.ones(size), 2 * len(ends), weights)
            weighted = (rows_drawn(weights) * shares).round()
            counts = np.vstack([np.bincount(place, minlength=2 * len(ends)), weighted.T])
            bad = counts[:, 1::2].cumsum(1)
            rough = _areas(counts[:, ::2].cumsum(1) + bad, bad)
            pairs = zip(self.areas, rough, strict=True)
            self._last = weights, Areas(*(exact + x[1:] - x[0] for exact, x in pairs))
        return self._last[1]


def _areas(rows: Array, bad: Array) -> Areas:
    total, all_bad = rows[:, -1].astype(float), bad[:, -1].astype(float)
    # By trapezoids: a threshold's height counts for half of the steps before and after it.
    padded = np.pad(rows, [(0, 0), (1, 1)], "edge")
    padded[:, 0] = 0
    widths = (padded[:, 2:] - padded[:, :-2]) / 2
    risks = bad / np.maximum(rows, 1)
    first = np.arange(len(rows)), (rows > 0).argmax(1)  # its risk also holds at a coverage of 0
    aurc = (np.einsum("ij,ij->i", widths, risks) + bad[first] / 2) / total
    under = np.einsum("ij,ij->i", widths, bad)
    pairs = np.where(all_bad * (total - all_bad) > 0, all_bad * (total - all_bad), np.nan)
    auroc = 1 - (under - all_bad**2 / 2) / pairs
    # The most that can be accepted while 95% of the bad rows are rejected.
    within = np.count_nonzero(bad <= all_bad[:, None] / 20, 1)
    last = np.arange(len(rows)), within - 1
    good_accepted = np.where(within > 0, rows[last] - bad[last], 0)
    return Areas(aurc, under / total**2, auroc, 1 - good_accepted * all_bad / pairs)
