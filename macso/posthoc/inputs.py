"""What every calibrator does with its logits first."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import (
    SMALLEST_LOG,
    Array,
    as_matrix,
    log_softmax,
    look_like_probabilities,
)


def finite_log_probs(logits: ArrayLike) -> Array:
    """Log-probabilities in which a probability of 0 counts as the smallest float64."""
    if look_like_probabilities(as_matrix(logits, "logits")):
        warnings.warn(
            "these logits look like probabilities; if they are, pass their logarithms", stacklevel=3
        )
    return np.nan_to_num(log_softmax(logits), copy=False, neginf=SMALLEST_LOG)
