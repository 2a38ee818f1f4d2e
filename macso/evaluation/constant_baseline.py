"""Tells whether a model has learnt anything, by comparing it with a constant prediction.

A model that has learnt nothing can be perfectly calibrated, and yet useless.
"""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import SMALLEST_LOG, Array

LEAST_GAIN = 0.01  # as a share of the constant prediction's score


def scores_to_beat(train_counts: ArrayLike, test_counts: ArrayLike) -> dict[str, float]:
    """Return the test NLL and Brier score that a model must be below to beat a constant guess.

    Two constant guesses are tried: the training set's class shares, and equal shares. The second
    is better if only the test set is balanced. Accuracy is not used, because with rare positives
    even a sound model is no more accurate than always predicting the majority class.
    """
    train, test = (np.divide(counts, np.sum(counts)) for counts in (train_counts, test_counts))
    constants = np.array([train, np.full(len(train), 1 / len(train))])
    nll = -np.log(constants.clip(np.exp(SMALLEST_LOG))) @ test
    brier = 1 - 2 * constants @ test + np.square(constants).sum(1)
    return {"nll": (1 - LEAST_GAIN) * nll.min(), "brier": (1 - LEAST_GAIN) * brier.min()}


def constant_losses(train_counts: ArrayLike, labels: Array) -> Array:
    """Return each row's NLL under the better of the two constant guesses of `scores_to_beat`."""
    shares = np.divide(train_counts, np.sum(train_counts))
    by_shares = -np.log(shares.clip(np.exp(SMALLEST_LOG)))[labels]
    return min(by_shares, np.full(len(labels), np.log(len(shares))), key=np.sum)
