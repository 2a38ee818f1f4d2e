"""Whether predicted risks are right on average, and neither too extreme nor too moderate.

These are the mean and the weak calibration of Van Calster et al. (2016).
"""

from numpy.typing import ArrayLike

from macso.metrics.events import Risks, undefined
from macso.metrics.logistic import fit_intercept, fit_logistic, line_inputs

NEARLY_NOTHING = 1e-100  # a smaller sum of risks counts as 0, since dividing by it could overflow
NO_MAXIMUM = "the risks separate the two classes almost completely"


def observed_to_expected(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the number of events divided by the sum of the risks, which is called O:E.

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.

    Returns:
        The ratio, which is ideally 1. Above 1, the risks are too low. It is NaN, with a warning, if
        only one class occurs or every risk is 0.

    Example:
        >>> from macso.metrics import observed_to_expected
        >>> observed_to_expected([0.25, 0.5, 0.5, 0.75], [0, 0, 0, 1])  # 1 event, and 2 expected
        0.5
    """
    rows = Risks.of(probs, labels)
    expected = float(rows.risks.sum())
    if rows.one_class or expected < NEARLY_NOTHING:
        return undefined("O:E", rows.one_class or "every risk is 0")
    return rows.events / expected


def calibration_intercept(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return ``a`` in the logistic regression ``sigmoid(a + logit(p))``, whose slope is held at 1.

    A probability of exactly 0 counts as half of the smallest other probability, or 0.005 at most.

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.

    Returns:
        The intercept, which is ideally 0. Above 0, the risks are too low. It is NaN, with a
        warning, if only one class occurs or the risks separate the classes completely.

    Example:
        >>> from macso.metrics import calibration_intercept
        >>> round(calibration_intercept([0.5, 0.5, 0.5, 0.5], [0, 1, 1, 1]), 4)  # log 3
        1.0986
    """
    rows = Risks.of(probs, labels)
    if cause := rows.one_class or rows.separated:
        return undefined("the calibration intercept", cause)
    return fit_intercept(rows.logits, rows.happened)


def calibration_slope(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return ``b`` in the logistic regression ``sigmoid(a + b * logit(p))`` (Cox, 1958).

    A probability of exactly 0 counts as half of the smallest other probability, or 0.005 at most.

    Args:
        probs: the probabilities, of shape (rows, 2), or a vector of the probabilities of class 1.
        labels: 1 for each event, and 0 for each other row.

    Returns:
        The slope, which is ideally 1. Below 1, the risks are too extreme. It is NaN, with a
        warning, if only one class occurs, all risks are equal, or they separate the classes.

    Example:
        Odds of 1 to 9 and 9 to 1 are predicted, where 1 to 3 and 3 to 1 are observed:

        >>> from macso.metrics import calibration_slope
        >>> round(calibration_slope([0.1] * 4 + [0.9] * 4, [0, 0, 0, 1, 0, 1, 1, 1]), 4)
        0.5
    """
    rows = Risks.of(probs, labels)
    if cause := rows.one_class or rows.constant or rows.separated:
        return undefined("the calibration slope", cause)
    coefficients = fit_logistic(line_inputs(rows.logits), rows.happened)
    if coefficients is None:
        return undefined("the calibration slope", NO_MAXIMUM)
    return float(coefficients[1] / rows.logits.std())
