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


def tails_and_ranks(probs: Array) -> tuple[Array, Array]:
    """Return the probability of the classes that rank below each class, and its rank from 1.

    The first of these is the conformity of APS. Of two equally probable classes, the first ranks
    higher.
    """
    rows, classes = probs.shape
    rising = np.argsort(probs, axis=1)
    ordered = np.take_along_axis(probs, rising, 1)
    # The quick sort leaves the order of ties to the processor, and a stable sort is much slower.
    tied = (ordered[:, 1:] == ordered[:, :-1]).any(1)
    rising[tied] = np.argsort(-probs[tied], axis=1, kind="stable")[:, ::-1]
    below = np.zeros(probs.shape)
    np.cumsum(ordered[:, :-1], axis=1, out=below[:, 1:])
    tails, ranks = np.empty(probs.shape), np.empty(probs.shape, np.int32)
    places = rising + classes * np.arange(rows)[:, None]
    tails.ravel()[places], ranks.ravel()[places] = below, np.arange(classes, 0, -1)
    return tails, ranks


def rank_penalty(ranks: Array, penalty: float = PENALTY, free_ranks: int = FREE_RANKS) -> Array:
    """Return what RAPS takes off the conformity of APS."""
    return penalty * np.maximum(ranks - free_ranks, 0)
