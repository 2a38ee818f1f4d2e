"""Calibration errors over bins of confidence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_matrix, blocks, top_label


class Reliability(NamedTuple):
    """Per bin: its number of rows, and their mean confidence and accuracy (NaN if empty)."""

    rows: Array
    confidence: Array
    accuracy: Array


def _inner_edges(bins: int) -> Array:
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise ValueError(f"bins must be a positive integer, not {bins!r}")
    return np.arange(1, bins) / bins


def bin_of(p: Array, bins: int) -> Array:
    """Equal-width bins, closed on the right, with 0 in the first."""
    lower = np.concatenate([[-np.inf], _inner_edges(bins), [np.inf]])
    place = (p * bins).astype(np.intp)  # far quicker than a search, and one too high on an edge
    return place - (p <= lower[place])


def equal_mass_bin_of(p: Array, bins: int) -> Array:
    last = np.ceil(_inner_edges(bins) * len(p) - 1e-9).astype(np.intp) - 1
    return np.searchsorted(np.sort(p)[last], p)


def binned_error(place: Array, confidence: Array, right: Array) -> float:
    """``sum_b (n_b / n) |accuracy_b - confidence_b|``, where row i lies in bin ``place[i]``."""
    return float(np.abs(np.bincount(place, right - confidence)).sum() / len(place))


def ece(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Top-label expected calibration error over equal-width bins (Naeini et al., 2015)."""
    confidence, right = top_label(probs, labels)
    return binned_error(bin_of(confidence, bins), confidence, right)


def adaptive_ece(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Top-label ECE over equal-mass bins. Equal confidences share a bin, whatever their order."""
    confidence, right = top_label(probs, labels)
    return binned_error(equal_mass_bin_of(confidence, bins), confidence, right)


def reliability(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> Reliability:
    """What a reliability diagram shows, over the bins of `ece`."""
    confidence, right = top_label(probs, labels)
    place = bin_of(confidence, bins)
    rows = np.bincount(place, minlength=bins)
    size = np.where(rows > 0, rows, np.nan)
    return Reliability(rows, *(np.bincount(place, x, bins) / size for x in (confidence, right)))


def class_bins(probs: ArrayLike, labels: ArrayLike, bins: int) -> tuple[Array, Array]:
    """Per class and bin: the sum of the class's probabilities, and how many rows have its label."""
    matrix = as_matrix(probs, "probabilities")
    classes, cells = matrix.shape[1], matrix.shape[1] * (len(_inner_edges(bins)) + 1)
    mass, hits, totals = np.zeros(cells), np.zeros(cells), np.zeros(classes)
    for values, sums, targets in blocks(matrix, labels):
        # At most `bins` values of a row lie beyond the first bin. Only those are binned, and the
        # first bin gets the rest of each column's total.
        large = np.flatnonzero(values > 0.9 / bins)
        rows = large // classes
        columns, p = large - rows * classes, values.take(large) / sums[rows]
        mass += np.bincount(columns * bins + bin_of(p, bins), p, cells)
        totals += (1 / sums) @ values
        p = values[np.arange(len(targets)), targets] / sums
        hits += np.bincount(targets * bins + bin_of(p, bins), minlength=cells)
    mass[::bins] += totals - mass.reshape(classes, bins).sum(1)
    return mass.reshape(classes, bins), hits.reshape(classes, bins)


def classwise_ece(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> Array:
    """For each class j, the ECE of ``probs[:, j]`` against ``labels == j`` (Kull et al., 2019)."""
    mass, hits = class_bins(probs, labels, bins)
    return np.abs(hits - mass).sum(1) / hits.sum()


def sce(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Static calibration error, the mean of `classwise_ece` (Nixon et al., 2019)."""
    return float(classwise_ece(probs, labels, bins).mean())
