"""Ranks rows by confidence, and computes the areas behind failure and OOD detection.

Each distinct confidence is a threshold, which accepts the rows that are at least as confident.
Rows of equal confidence are accepted together, so no result depends on the order of the rows.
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
    """The metrics of a ranking, each with a value for every bootstrap weighting.

    `auroc` and `fpr95` are NaN unless there are both good and bad rows.
    """

    aurc: Array
    augrc: Array
    auroc: Array
    fpr95: Array


def doubt(probs: ArrayLike) -> Array:
    """Return ``1 - confidence`` for each row.

    Where that would round to 0, the sum of the other probabilities is used, which keeps the order.
    """
    matrix, doubts = as_matrix(probs, "probabilities"), []
    for values, sums, _ in blocks(matrix, np.zeros(len(matrix), np.intp)):
        rest = 1 - row_max(values) / sums
        certain = values[rest < SATURATED]
        rest[rest < SATURATED] = np.where(certain > 0.5, 0, certain).sum(1)
        doubts.append(rest)
    return np.concatenate(doubts)


class Ranking:
    """Rows in order from the most confident to the least confident.

    A row is bad if it should be rejected: its prediction is wrong, or its input is OOD.
    """

    def __init__(self, doubts: Array, bad: Array) -> None:
        self.order = np.argsort(doubts)
        self.bad = np.asarray(bad, bool)[self.order]
        # The last row of each run of tied rows.
        self.ends = np.flatnonzero(np.diff(doubts[self.order], append=np.inf))
        self._last: tuple[Array, Areas] | None = None

    @classmethod
    def of(cls, probs: "ArrayLike | Ranking", labels: ArrayLike) -> "Ranking":
        """Rank predictions, and mark the wrong predictions as bad. A `Ranking` passes through."""
        if isinstance(probs, Ranking):
            return probs
        confidence, right = top_label(probs, labels)
        return cls(1 - confidence if isinstance(probs, TopLabel) else doubt(probs), ~right)

    def accepted(self, weights: Array | None = None) -> tuple[Array, Array]:
        """Return the numbers of accepted rows and accepted bad rows, by weighting and threshold."""
        draws = np.ones((1, len(self.bad)), np.uint8) if weights is None else weights[self.order].T
        rows, bad = np.cumsum(draws, 1, np.int32), np.cumsum(draws * self.bad, 1, np.int32)
        has_ties = len(self.ends) < len(self.order)
        return (rows[:, self.ends], bad[:, self.ends]) if has_ties else (rows, bad)

    @cached_property
    def areas(self) -> Areas:
        """Return the areas of the unweighted rows, each in an array of length 1."""
        return _areas(*self.accepted())

    def weighted_areas(self, weights: Array) -> Areas:
        """Return the exact areas under each weighting. A few at a time are held in memory."""
        count = min(1 + weights.size // VALUES_AT_A_TIME, weights.shape[1])
        parts = np.array_split(weights, count, axis=1)
        return Areas(*np.hstack([_areas(*self.accepted(part)) for part in parts]))

    def rough_areas(self, weights: Array) -> Areas:
        """Return a fast approximation of `weighted_areas`.

        The change that each weighting makes is measured at a few thresholds, and added to the exact
        unweighted areas. The thresholds are densest at both ends of the ranking. Several metrics
        ask for the same weights, so the last result is cached.
        """
        if self._last and self._last[0] is weights:
            return self._last[1]
        size, angles = len(self.order), np.linspace(0, np.pi, ROUGH_THRESHOLDS)
        wanted = ((size - 1) * (1 - np.cos(angles)) / 2).round()
        ends = np.unique(self.ends[np.searchsorted(self.ends, wanted)])
        # Each interval between thresholds has a cell for its good rows, and then one for its bad.
        interval = np.arange(len(ends)).repeat(np.diff(ends, prepend=-1))
        cells = np.empty(size, np.intp)
        cells[self.order] = 2 * interval + self.bad
        shares = means_by_cell(cells, np.ones(size), 2 * len(ends), weights)
        weighted = (rows_drawn(weights) * shares).round()
        # The first row of counts is unweighted, and the other rows are measured against it.
        counts = np.vstack([np.bincount(cells, minlength=2 * len(ends)), weighted.T])
        bad = counts[:, 1::2].cumsum(1)
        rough = np.array(_areas(counts[:, ::2].cumsum(1) + bad, bad))
        self._last = weights, Areas(*(np.array(self.areas) + rough[:, 1:] - rough[:, :1]))
        return self._last[1]


def _areas(rows: Array, bad: Array) -> Areas:
    """Return the areas, given the two arrays of counts that `Ranking.accepted` returns."""
    total, all_bad = rows[:, -1].astype(float), bad[:, -1].astype(float)
    # The trapezoid rule: a threshold's value counts for half of the steps before and after it.
    padded = np.pad(rows, [(0, 0), (1, 1)], "edge")
    padded[:, 0] = 0
    widths = (padded[:, 2:] - padded[:, :-2]) / 2
    risks = bad / np.maximum(rows, 1)
    # The risk at the first threshold that accepts any row also holds at a coverage of 0.
    first = np.arange(len(rows)), (rows > 0).argmax(1)
    aurc = (np.einsum("ij,ij->i", widths, risks) + bad[first] / 2) / total
    under = np.einsum("ij,ij->i", widths, bad)
    pairs = all_bad * (total - all_bad)
    pairs[pairs == 0] = np.nan
    auroc = 1 - (under - all_bad**2 / 2) / pairs
    # Find the last threshold that still rejects 95% of the bad rows.
    within = np.count_nonzero(bad <= all_bad[:, None] / 20, 1)
    last = np.arange(len(rows)), within - 1
    good_accepted = np.where(within > 0, rows[last] - bad[last], 0)
    return Areas(aurc, under / total**2, auroc, 1 - good_accepted * all_bad / pairs)
