"""Checks and shifts the logits that a calibrator is given."""

import warnings

from numpy.typing import ArrayLike

from macso.metrics.inputs import (
    SMALLEST_LOG,
    Array,
    as_matrix,
    look_like_probabilities,
    shifted_rows,
)

# A logit this far below its row's largest stands for -inf. Its square could overflow float32.
MASKED = -1e8


def as_logits(logits: ArrayLike) -> Array:
    """Return the logits as a checked matrix, and warn if they look like probabilities."""
    matrix = as_matrix(logits, "logits")
    if look_like_probabilities(matrix):
        warnings.warn(
            "these logits look like probabilities; if they are, pass their logarithms", stacklevel=3
        )
    return matrix


def below_top(logits: Array, rows: slice) -> Array:
    """Return some rows of the logits in float64, each minus its largest entry.

    A masked logit, whose probability is 0, becomes the logarithm of the smallest float64.
    """
    z = shifted_rows(logits, rows)
    z[z < MASKED] = SMALLEST_LOG
    return z
