"""Accuracy and the proper scoring rules."""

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
    """The share of rows whose most probable class is the label."""
    return float(top_label(probs, labels)[1].mean())


def nll(probs: ArrayLike, labels: ArrayLike) -> float:
    """Mean ``-log p_y``. A probability of 0 counts as the smallest float64, so costs 708."""
    return float(nll_by_row(probs, labels).mean())


def nll_by_row(probs: ArrayLike, labels: ArrayLike) -> Array:
    p = np.concatenate([v[np.arange(len(y)), y] / sums for v, sums, y in blocks(probs, labels)])
    return -np.log(np.maximum(p, np.finfo(np.float64).tiny))


def nll_from_logits(logits: ArrayLike, labels: ArrayLike) -> float:
    """The same from logits, and so exact where a probability would round to 0."""
    matrix = as_matrix(logits, "logits")
    targets, total = as_labels(labels, matrix), 0.0
    for rows in row_slices(matrix):
        z = shifted_rows(matrix, rows)
        at_label = z[np.arange(len(z)), targets[rows]] - log_total(z)
        total -= np.nan_to_num(at_label, neginf=SMALLEST_LOG).sum()
    return float(total / len(matrix))


def brier(probs: ArrayLike, labels: ArrayLike) -> float:
    """Mean ``sum_k (p_k - y_k)^2``, from 0 to 2."""
    return float(brier_by_row(probs, labels).mean())


def brier_by_row(probs: ArrayLike, labels: ArrayLike) -> Array:
    scores = []
    for values, sums, targets in blocks(probs, labels):
        error = values / sums[:, None]
        error[np.arange(len(targets)), targets] -= 1
        scores.append(np.einsum("ij,ij->i", error, error))
    return np.concatenate(scores)
