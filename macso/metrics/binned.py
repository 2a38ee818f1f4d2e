"""Calibration errors that group the predictions into bins of confidence: ECE and its variants."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_matrix, blocks, top_label


class Reliability(NamedTuple):
    """Each bin's number of rows, mean confidence and accuracy. An empty bin's means are NaN."""

    rows: Array
    confidence: Array
    accuracy: Array


def _inner_edges(bins: int) -> Array:
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise ValueError(f"bins must be a positive integer, not {bins!r}")
    return np.arange(1, bins) / bins


def bin_of(p: Array, bins: int) -> Array:
    """Return each value's equal-width bin. Bins are closed on the right, and 0 is in the first."""
    lower = np.concatenate([[-np.inf], _inner_edges(bins), [np.inf]])
    # This is far quicker than a search. It is too high by 1 on an edge, which is then corrected.
    index = (p * bins).astype(np.intp)
    return index - (p <= lower[index])


def equal_mass_bin_of(p: Array, bins: int) -> Array:
    """Return each value's bin, where the bins hold nearly equal numbers of values."""
    last = np.ceil(_inner_edges(bins) * len(p) - 1e-9).astype(np.intp) - 1
    return np.searchsorted(np.sort(p)[last], p)


def binned_error(index: Array, confidence: Array, right: Array) -> float:
    """Return ``sum_b (n_b / n) |accuracy_b - confidence_b|``, where row i is in bin index[i]."""
    return float(np.abs(np.bincount(index, right - confidence)).sum() / len(index))


def ece(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Return the top-label expected calibration error, or ECE (Naeini et al., 2015).

    The rows are grouped by confidence into bins of equal width, which are closed on the right. If
    bin b holds n_b of the n rows, the ECE is ``sum_b (n_b / n) |accuracy_b - confidence_b|``.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        bins: the number of bins.

    Returns:
        The error, from 0 to 1. Lower is better.

    Example:
        >>> from macso.metrics import ece
        >>> ece([[0.75, 0.25]] * 4, [0, 0, 1, 1])  # 75% confident, but 50% right
        0.25
    """
    confidence, right = top_label(probs, labels)
    return binned_error(bin_of(confidence, bins), confidence, right)


def adaptive_ece(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Return the top-label ECE over bins that hold equal numbers of rows.

    The formula is that of `ece`. Equal confidences share a bin, so the order of the rows does not
    matter.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        bins: the number of bins.

    Returns:
        The error, from 0 to 1. Lower is better.

    Example:
        >>> from macso.metrics import adaptive_ece
        >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
        >>> round(adaptive_ece(probs, [0, 0, 1, 0], bins=2), 4)  # (|1 - 0.85| + |0.5 - 0.65|) / 2
        0.15
    """
    confidence, right = top_label(probs, labels)
    return binned_error(equal_mass_bin_of(confidence, bins), confidence, right)


def reliability(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> Reliability:
    """Return the points of a reliability diagram, over the bins of `ece`.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        bins: the number of bins.

    Returns:
        The arrays `rows`, `confidence` and `accuracy`, with an entry for each bin. The confidence
        and accuracy of an empty bin are NaN.

    Example:
        >>> from macso.metrics import reliability
        >>> diagram = reliability([[0.75, 0.25]] * 4, [0, 0, 1, 1], bins=2)
        >>> diagram.rows.tolist(), diagram.confidence.tolist(), diagram.accuracy.tolist()
        ([0, 4], [nan, 0.75], [nan, 0.5])
    """
    confidence, right = top_label(probs, labels)
    index = bin_of(confidence, bins)
    rows = np.bincount(index, minlength=bins)
    size = np.where(rows > 0, rows, np.nan)
    return Reliability(rows, *(np.bincount(index, x, bins) / size for x in (confidence, right)))


def class_bins(probs: ArrayLike, labels: ArrayLike, bins: int) -> tuple[Array, Array]:
    """Return, by class and bin, the sum of the class's probabilities and the count of its label."""
    matrix = as_matrix(probs, "probabilities")
    classes, cells = matrix.shape[1], matrix.shape[1] * (len(_inner_edges(bins)) + 1)
    mass, hits, totals = np.zeros(cells), np.zeros(cells), np.zeros(classes)
    for values, sums, targets in blocks(matrix, labels):
        # At most `bins` values of a row lie beyond the first bin. Only large values are therefore
        # binned, and the first bin gets the rest of each column's total.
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
    """Return the calibration error of each class (Kull et al., 2019).

    For class j, the rows are binned by ``probs[:, j]``. The error is
    ``sum_b (n_b / n) |frequency_b - probability_b|``, where frequency_b is the share of the bin's
    rows whose label is j, and probability_b is their mean probability of j.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        bins: the number of bins.

    Returns:
        An array with an error from 0 to 1 for each class.

    Example:
        >>> from macso.metrics import classwise_ece
        >>> classwise_ece([[0.5, 0.25, 0.25]], [0]).tolist()  # |1 - 0.5|, |0 - 0.25|, |0 - 0.25|
        [0.5, 0.25, 0.25]
    """
    mass, hits = class_bins(probs, labels, bins)
    return np.abs(hits - mass).sum(1) / hits.sum()


def sce(probs: ArrayLike, labels: ArrayLike, bins: int = 15) -> float:
    """Return the static calibration error, the mean of `classwise_ece` (Nixon et al., 2019).

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        bins: the number of bins.

    Returns:
        The error, from 0 to 1. Lower is better.

    Example:
        >>> from macso.metrics import sce
        >>> round(sce([[0.5, 0.25, 0.25]], [0]), 4)  # (0.5 + 0.25 + 0.25) / 3
        0.3333
    """
    return float(classwise_ece(probs, labels, bins).mean())
