"""The bootstrap: its weightings of the rows, and each metric under all weightings at once.

A weighting says how often one resample draws each row. A function that is named after a metric
takes that metric's arguments and ``weights``, of shape (rows, weightings). It returns a value
for each weighting.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics import smooth
from macso.metrics.binned import bin_of, equal_mass_bin_of
from macso.metrics.cells import means_by_cell, rows_drawn, sums_by_cell
from macso.metrics.inputs import Array, as_matrix, blocks, top_label
from macso.metrics.ranking import Ranking
from macso.metrics.scores import brier_by_row, nll_by_row

RESAMPLES = 100
SMOOTH_CELLS = 512


@lru_cache(maxsize=2)
def weightings(rows: int) -> Array:
    """Return how often each resample draws each row, in an array of shape (rows, RESAMPLES).

    Every test set of this size gets the same weightings, in every version of macso.
    """
    rng, weights = np.random.RandomState(rows), np.empty((RESAMPLES, rows), np.uint8)
    for counts in weights:
        counts[:] = np.bincount(rng.randint(rows, size=rows), minlength=rows)
    return weights.T.copy()


def numbered(groups: Array) -> Array:
    """Number the groups from 0 in the order in which they first occur, whatever their names."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def group_weightings(groups: Array) -> Array:
    """Return how often each row is drawn, when whole groups are drawn."""
    numbers = numbered(groups)
    return weightings(int(numbers.max()) + 1)[numbers]


def equal_groups(sizes: Array) -> float:
    """Return the number of equally large groups that would be as informative (Kish, 1965)."""
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def effective_groups(groups: Array) -> float:
    """Return `equal_groups`, given each row's group."""
    return equal_groups(np.bincount(numbered(groups)).astype(np.float64))


def _mean(values: Array, weights: Array) -> Array:
    return means_by_cell(np.zeros(len(values), np.intp), values, 1, weights)[0]


def accuracy(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    return _mean(top_label(probs, labels).right, weights)


def nll(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    return _mean(nll_by_row(probs, labels), weights)


def brier(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    return _mean(brier_by_row(probs, labels), weights)


def ece(probs: ArrayLike, labels: ArrayLike, weights: Array, bins: int = 15) -> Array:
    confidence, right = top_label(probs, labels)
    return np.abs(means_by_cell(bin_of(confidence, bins), right - confidence, bins, weights)).sum(0)


def adaptive_ece(probs: ArrayLike, labels: ArrayLike, weights: Array, bins: int = 15) -> Array:
    """Return the adaptive ECE under each weighting, with the bins of the unweighted rows."""
    confidence, right = top_label(probs, labels)
    index = equal_mass_bin_of(confidence, bins)
    return np.abs(means_by_cell(index, right - confidence, bins, weights)).sum(0)


def smooth_ece(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    """Return the smooth ECE under each weighting, by one Newton step from the unweighted value."""
    top = top_label(probs, labels)
    cell, gaps = smooth.cell_of(top.confidence, SMOOTH_CELLS), top.right - top.confidence
    unweighted = smooth.spectrum_of(np.bincount(cell, gaps, SMOOTH_CELLS) / len(cell))
    bandwidth = smooth.fixed_point(unweighted)
    slope = (smooth.error(unweighted, 1.05 * bandwidth) - bandwidth) / (0.05 * bandwidth)
    weighted = smooth.spectrum_of(means_by_cell(cell, gaps, SMOOTH_CELLS, weights).T)
    return bandwidth + (smooth.error(weighted, bandwidth) - bandwidth) / (1 - np.minimum(slope, 0))


def sce(probs: ArrayLike, labels: ArrayLike, weights: Array, bins: int = 15) -> Array:
    """Return the SCE under each weighting.

    As in `class_bins`, only the few large probabilities are binned. The first bin gets the rest of
    each class's total.
    """
    matrix = as_matrix(probs, "probabilities")
    classes, start = matrix.shape[1], 0
    binned = np.zeros((classes * bins, weights.shape[1]))
    totals = np.zeros((classes, weights.shape[1]))
    for values, sums, targets in blocks(matrix, labels, fewest_rows=1024):
        p, part = values / sums[:, None], weights[start : start + len(values)]
        start += len(values)
        residual = -p
        residual[np.arange(len(p)), targets] += 1
        large = np.flatnonzero(p > 1 / bins)
        cells = large % classes * bins + bin_of(p.take(large), bins)
        starts = np.searchsorted(large, classes * np.arange(len(p) + 1))
        binned += sums_by_cell(starts, cells, residual.take(large), classes * bins, part)
        totals += residual.astype(np.float32).T @ part.astype(np.float32)
    gaps = binned.reshape(classes, bins, -1)
    gaps[:, 0] += totals - gaps.sum(1)
    return np.abs(gaps).sum(1).mean(0) / rows_drawn(weights)


def aurc(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    return Ranking.of(probs, labels).rough_areas(weights).aurc


def augrc(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    return Ranking.of(probs, labels).rough_areas(weights).augrc


def failure_auroc(probs: ArrayLike, labels: ArrayLike, weights: Array) -> Array:
    """Return the failure AUROC under each weighting.

    A weighting that draws no wrong row counts as chance, which errs towards a wide interval.
    """
    return np.nan_to_num(Ranking.of(probs, labels).rough_areas(weights).auroc, nan=0.5)
