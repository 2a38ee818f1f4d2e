"""Whether a run has learnt anything. One that has not can be perfectly calibrated, and useless."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import SMALLEST_LOG

LEAST_GAIN = 0.01  # as a share of the constant prediction's score


def scores_to_beat(train_counts: ArrayLike, test_counts: ArrayLike) -> dict[str, float]:
    """The test NLL and Brier score that count as more than a constant prediction, by metric.

    The constants are the training set's class shares, and equal shares, which do better where the
    test set is balanced and the training set is not. Accuracy would not serve: with rare positives,
    a sound model is no more accurate than the majority.
    """
    train, test = (np.divide(counts, np.sum(counts)) for counts in (train_counts, test_counts))
    constants = np.array([train, np.full(len(train), 1 / len(train))])
    nll = -np.log(constants.clip(np.exp(SMALLEST_LOG))) @ test
    brier = 1 - 2 * constants @ test + np.square(constants).sum(1)
    return {"nll": (1 - LEAST_GAIN) * nll.min(), "brier": (1 - LEAST_GAIN) * brier.min()}
