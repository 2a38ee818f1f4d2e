"""What every calibrator does with its logits first."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import (
    SMALLEST_LOG,
    Array,
    as_matrix,
    look_like_probabilities,
    row_slices,
    shifted_rows,
)

MASKED = -1e8  # a logit this far below the top stands for -inf, and its square would overflow
RowMap = Callable[[Array], Array]


def as_logits(logits: ArrayLike) -> Array:
    matrix = as_matrix(logits, "logits")
    if look_like_probabilities(matrix):
        warnings.warn(
            "these logits look like probabilities; if they are, pass their logarithms", stacklevel=3
        )
    return matrix


def as_fitted(
    logits: ArrayLike, weights: ArrayLike | None, bias: ArrayLike | None
) -> tuple[Array, Array, Array]:
    """All three as arrays, once they are known to go together."""
    if weights is None or bias is None:
        raise ValueError("call fit before predict_proba")
    z, weights, bias = as_logits(logits), np.asarray(weights), np.asarray(bias)
    if z.shape[1] != len(weights):
        raise ValueError(f"it was fitted on {len(weights)} classes, not {z.shape[1]}")
    return z, weights, bias


def below_top(logits: Array, rows: slice) -> Array:
    """Less each row's largest, in float64. A probability of 0 counts as the smallest float64."""
    z = shifted_rows(logits, rows)
    z[z < MASKED] = SMALLEST_LOG
    return z


def mapped(logits: Array, step: RowMap) -> Array:
    """``step`` of the rows `below_top`, a block at a time, so that only the result takes memory."""
    found = np.empty(logits.shape)
    for rows in row_slices(logits):
        found[rows] = step(below_top(logits, rows))
    return found
