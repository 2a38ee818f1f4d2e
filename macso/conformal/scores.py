"""The scores by which conformal sets rank the classes of a row.

Papers give a score that is low for a plausible class. These functions return its *conformity*,
which is 1 minus that score. A sum of probabilities close to 1 would round to 1, whereas the small
mass that is left over keeps its digits.
"""

from typing import Literal

import numpy as np

from macso.metrics.inputs import Array

Score = Literal["lac", "aps", "raps"]
PENALTY, FREE_RANKS = 0.01, 1  # the defaults of RAPS, which its paper calls lambda and k_reg


def adaptive_conformity(
    probs: Array, penalty: float = 0, free_ranks: int = 0, draws: Array | None = None
) -> Array:
    """Return the probability of the classes that rank below each class, minus RAPS's penalty.

    Of two equally probable classes, the first ranks higher. ``draws`` has a uniform number for each
    row, and adds that share of the class's own probability.
    """
    rising = np.argsort(-probs, axis=1, kind="stable")[:, ::-1]
    ordered = np.take_along_axis(probs, rising, 1)
    below = np.zeros(probs.shape)
    np.cumsum(ordered[:, :-1], axis=1, out=below[:, 1:])
    if draws is not None:
        below += draws[:, None] * ordered
    below -= rank_penalties(probs.shape[1], penalty, free_ranks)
    found = np.empty(probs.shape)
    np.put_along_axis(found, rising, below, 1)
    return found


def rank_penalties(classes: int, penalty: float, free_ranks: int) -> Array:
    """Return RAPS's penalty for each rank, from the least probable class to the most probable."""
    return penalty * np.maximum(np.arange(classes, 0, -1) - free_ranks, 0)
