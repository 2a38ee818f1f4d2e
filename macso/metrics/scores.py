"""Accuracy and the proper scoring rules."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import blocks, top_label


def accuracy(probs: ArrayLike, labels: ArrayLike) -> float:
    """The share of rows whose most probable class is the label."""
    return float(top_label(probs, labels)[1].mean())


def nll(probs: ArrayLike, labels: ArrayLike) -> float:
    """Mean ``-log p_y``. A probability of 0 counts as the smallest float64, so costs 708."""
    p = np.concatenate([v[np.arange(len(y)), y] / sums for v, sums, y in blocks(probs, labels)])
    return float(-np.log(np.maximum(p, np.finfo(np.float64).tiny)).mean())


def brier(probs: ArrayLike, labels: ArrayLike) -> float:
    """Mean ``sum_k (p_k - y_k)^2``, from 0 to 2."""
    scores = []
    for values, sums, targets in blocks(probs, labels):
        error = values / sums[:, None]
        error[np.arange(len(targets)), targets] -= 1
        scores.append(np.square(error).sum(1))
    return float(np.concatenate(scores).mean())
