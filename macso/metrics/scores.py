"""Accuracy, and the proper scoring rules: the negative log-likelihood and the Brier score."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import (
    SMALLEST_LOG,
    Array,
    as_labels,
    as_matrix,
    blocks,
    log_total,
    row_slices,
    shifted_rows,
    top_label,
)


def accuracy(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the share of rows whose most probable class is the label.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The accuracy, from 0 to 1. Higher is better.

    Example:
        >>> from macso.metrics import accuracy
        >>> accuracy([[0.9, 0.1], [0.6, 0.4]], [0, 1])
        0.5
    """
    return float(top_label(probs, labels).right.mean())


def nll(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the negative log-likelihood (NLL): the mean of ``-log p_y``, where y is the label.

    A probability of 0 counts as the smallest float64, so such a row costs 708.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The NLL in nats, which is at least 0. Lower is better.

    Example:
        >>> from macso.metrics import nll
        >>> round(nll([[0.5, 0.5], [0.25, 0.75]], [0, 0]), 4)  # (log 2 + log 4) / 2
        1.0397
    """
    return float(nll_by_row(probs, labels).mean())


def nll_by_row(probs: ArrayLike, labels: ArrayLike) -> Array:
    p = np.concatenate([v[np.arange(len(y)), y] / sums for v, sums, y in blocks(probs, labels)])
    return -np.log(np.maximum(p, np.finfo(np.float64).tiny))


def nll_from_logits(logits: ArrayLike, labels: ArrayLike) -> float:
    """Return the negative log-likelihood of logits: the mean of ``log(sum_k exp(z_k)) - z_y``.

    Unlike `nll`, this stays exact where the label's probability would round to 0.

    Args:
        logits: the network's logits, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The NLL in nats, which is at least 0. Lower is better.

    Example:
        >>> from macso.metrics import nll_from_logits
        >>> nll_from_logits([[1000.0, 0.0]], [1])
        1000.0
    """
    matrix = as_matrix(logits, "logits")
    targets, total = as_labels(labels, matrix), 0.0
    for rows in row_slices(matrix):
        z = shifted_rows(matrix, rows)
        at_label = z[np.arange(len(z)), targets[rows]] - log_total(z)
        total -= np.nan_to_num(at_label, neginf=SMALLEST_LOG).sum()
    return float(total / len(matrix))


def brier(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the Brier score: the mean of ``sum_k (p_k - y_k)^2``, for one-hot y (Brier, 1950).

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The score, from 0 to 2. Lower is better.

    Example:
        >>> from macso.metrics import brier
        >>> brier([[0.75, 0.25]], [0])  # 0.25^2 + 0.25^2
        0.125
    """
    return float(brier_by_row(probs, labels).mean())


def brier_by_row(probs: ArrayLike, labels: ArrayLike) -> Array:
    scores = []
    for values, sums, targets in blocks(probs, labels):
        error = values / sums[:, None]
        error[np.arange(len(targets)), targets] -= 1
        scores.append(np.einsum("ij,ij->i", error, error))
    return np.concatenate(scores)
