"""What is gained by acting on the predicted risks."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.events import Risks, undefined


def net_benefit(probs: ArrayLike, labels: ArrayLike, threshold: float) -> float:
    """Return the net benefit of treating the rows whose risk is at least ``threshold``.

    For the threshold t, this is ``(TP - FP * t / (1 - t)) / rows``, where TP and FP count the
    treated rows with and without the event (Vickers and Elkin, 2006).

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.
        threshold: the risk from which treatment is worth its harm, from 0 up to but excluding 1.

    Returns:
        The net benefit, which is at most the share of events. Higher is better, and treating no row
        gives 0. It is NaN, with a warning, if only one class occurs.

    Example:
        >>> from macso.metrics import net_benefit
        >>> net_benefit([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1], threshold=0.2)  # (2 - 1/4) / 4
        0.4375
    """
    if not 0 <= threshold < 1:
        raise ValueError(f"the threshold must be at least 0 and below 1, not {threshold}")
    rows = Risks.of(probs, labels)
    if rows.one_class:
        return undefined("the net benefit", rows.one_class)
    gains = np.where(rows.happened, 1, -threshold / (1 - threshold))
    return float(gains[rows.risks >= threshold].sum() / len(gains))
