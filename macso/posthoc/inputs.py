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
Step = Callable[[Array], Array]


def as_logits(logits: ArrayLike) -> Array:
    matrix = as_matrix(logits, "logits")
    if look_like_probabilities(matrix):
        warnings.warn(
            "these logits look like probabilities; if they are, pass their logarithms", stacklevel=3
        )
    return matrix


def below_top(logits: Array, rows: slice) -> Array:
    """Less each row's largest, in float64. A probability of 0 counts as the smallest float64."""
    z = shifted_rows(logits, rows)
    z[z < MASKED] = SMALLEST_LOG
    return z


def mapped(logits: Array, step: Step) -> Array:
    """``step`` of the rows `below_top`, a block at a time, so that only the result takes memory."""
    found = np.empty(logits.shape)
    for rows in row_slices(logits):
        found[rows] = step(below_top(logits, rows))
    return found
