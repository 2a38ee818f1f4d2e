"""Failure detection: how well confidence separates right predictions from wrong predictions.

Suppose that only the rows above some confidence are accepted. The coverage is the share of rows
that are accepted, and the risk is the error rate among them.
"""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array
from macso.metrics.ranking import Ranking

COVERAGES = np.linspace(0.02, 1, 50)


def aurc(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the area under the risk-coverage curve, or AURC (Geifman et al., 2019).

    The curve gives the error rate of the most confident rows against their share of all rows. It
    is integrated by the trapezoid rule. Rows of equal confidence are accepted together.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The area, from 0 to 1. Lower is better.

    Example:
        As each row is accepted, the error rate is 0, 0, 1/3 and 1/4:

        >>> from macso.metrics import aurc
        >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
        >>> round(aurc(probs, [0, 0, 1, 0]), 4)  # (1/3 + 1/4 / 2) / 4
        0.1146
    """
    return float(Ranking.of(probs, labels).areas.aurc[0])


def augrc(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the area under the generalised risk-coverage curve, or AUGRC (Traub et al., 2024).

    This is like `aurc`, but the accepted errors are divided by the number of all rows.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The area, from 0 to 0.5. Lower is better.

    Example:
        As each row is accepted, the generalised risk is 0, 0, 1/4 and 1/4:

        >>> from macso.metrics import augrc
        >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
        >>> augrc(probs, [0, 0, 1, 0])  # (1/4 + 1/4 / 2) / 4
        0.09375
    """
    return float(Ranking.of(probs, labels).areas.augrc[0])


def failure_auroc(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the probability that a right prediction is more confident than a wrong prediction.

    This is the area under the ROC curve for detecting errors by confidence. A tie counts half.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The area, from 0 to 1. Higher is better. It is NaN if all rows are right, or all are wrong.

    Example:
        >>> from macso.metrics import failure_auroc
        >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
        >>> round(failure_auroc(probs, [0, 0, 1, 0]), 4)  # two of three right rows are above 0.7
        0.6667
    """
    return float(Ranking.of(probs, labels).areas.auroc[0])


def risk_coverage(
    probs: ArrayLike | Ranking, labels: ArrayLike, coverages: ArrayLike = COVERAGES
) -> Array:
    """Return points on the risk-coverage curve, whose area is `aurc`.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.
        coverages: the shares of rows to accept. The default is 0.02, 0.04 and so on up to 1.

    Returns:
        The error rate of the most confident rows at each coverage, interpolated linearly.

    Example:
        >>> from macso.metrics import risk_coverage
        >>> probs = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
        >>> risk_coverage(probs, [0, 0, 1, 0], coverages=[0.5, 0.75, 1]).round(2).tolist()
        [0.0, 0.33, 0.25]
    """
    (rows,), (wrong,) = Ranking.of(probs, labels).accepted()
    return np.interp(np.asarray(coverages), rows / rows[-1], wrong / rows)
