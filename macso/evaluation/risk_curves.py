"""Computes the calibration curve, the spread of the risks, and the decision curve."""

import numpy as np
from numpy.typing import ArrayLike

from macso.evaluation.assessment import Curve, Spread
from macso.evaluation.intervals import Sample, wilson
from macso.metrics.events import Risks
from macso.metrics.inputs import Array
from macso.metrics.logistic import fit_logistic, information, sigmoid

# By the fewest rows of the rarer outcome, the quantiles at which the spline has its knots (Harrell,
# 2015). With two knots, the spline is a straight line.
KNOTS = {
    2000: (0.025, 0.1833, 0.3417, 0.5, 0.6583, 0.8167, 0.975),
    500: (0.05, 0.275, 0.5, 0.725, 0.95),
    100: (0.05, 0.35, 0.65, 0.95),
    20: (0.1, 0.5, 0.9),
    0: (0, 1),
}
CURVE_POINTS = 25
TOPS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.75, 1)
# Round thresholds that are densest at the low risks, where rare events are treated.
THRESHOLDS = np.r_[0:10:2, 10:100:10, 100:1000:50, 1000:3000:100, 3000:9501:250] / 10_000


def _stored(values: ArrayLike) -> list[float]:
    """Round the points of a curve to five significant digits, which keeps the files small."""
    return [float(f"{value:.5g}") for value in np.asarray(values).tolist()]


def spread(rows: Risks) -> Spread:
    """Count the risks in bins that reach just beyond nearly all rows of each outcome."""
    outcomes = rows.risks[rows.happened], rows.risks[~rows.happened]
    highest = max(np.quantile(risks, 0.99) for risks in outcomes if len(risks))
    top = next((top for top in TOPS if highest <= top), 1)
    bins = 10 if min(map(len, outcomes)) < 200 else 25
    edges = np.linspace(0, top, bins + 1)
    events, others = (np.histogram(np.minimum(x, top), edges)[0].tolist() for x in outcomes)
    return Spread(_stored(edges), events, others)


def _spline(logits: Array, knots: Array) -> Array:
    """Return the inputs of a restricted cubic spline, which is straight beyond its outer knots."""
    x, places = ((values - knots[0]) / np.ptp(knots) for values in (logits, knots))

    def cubed(place: float) -> Array:
        beyond = np.maximum(x - place, 0)
        return beyond * beyond * beyond

    bends = [(cubed(place) - cubed(1)) / (1 - place) for place in places[:-1]]
    return np.array([np.ones(len(x)), x, *(bend - bends[-1] for bend in bends[:-1])])


def calibration_curve(rows: Risks, sample: Sample) -> Curve | None:
    """Return a logistic regression of the outcome on a spline of the logit, or None if none fits.

    The curve leaves out the lowest and the highest 1% of each outcome's risks. A model that always
    predicts one risk gets a single point.
    """
    if rows.constant and (share := sample.share(rows.happened)):
        return Curve([float(rows.risks[0])], [share.value], [share.low], [share.high])
    if rows.separated:
        return None
    outcomes = sorted((rows.logits[rows.happened], rows.logits[~rows.happened]), key=len)
    # Even steps in the logit follow the curve at its ends, and even steps in the risk between them.
    ends = np.array([np.quantile(logits, [0.01, 0.99]) for logits in outcomes])
    by_logit = np.linspace(ends.min(), ends.max(), CURVE_POINTS)
    lowest, highest = sigmoid(by_logit[[0, -1]]).clip(1e-15, 1 - 1e-15)
    risks = np.linspace(lowest, highest, CURVE_POINTS)[1:-1]
    points = np.union1d(by_logit, np.log(risks / (1 - risks)))
    # The rows of the rarer outcome say where the curve bends, so half of the weight is theirs.
    balanced = np.concatenate([np.quantile(x, np.linspace(0, 1, 201)) for x in outcomes])
    for fewest, quantiles in KNOTS.items():
        knots = np.unique(np.quantile(balanced, quantiles))
        is_possible = len(outcomes[0]) >= fewest and len(knots) == len(quantiles)
        if is_possible and (curve := _fitted_curve(rows, sample, knots, points)):
            return curve
    return None


def _fitted_curve(rows: Risks, sample: Sample, knots: Array, points: Array) -> Curve | None:
    inputs, at_points = _spline(rows.logits, knots), _spline(points, knots)
    coefficients = fit_logistic(inputs, rows.happened)
    if coefficients is None:
        return None
    fitted = sigmoid(coefficients @ inputs)
    modelled = np.linalg.inv(information(inputs, fitted))
    sandwich = sample.covariance(modelled @ inputs * (rows.happened - fitted))
    variances = [(at_points * (matrix @ at_points)).sum(0) for matrix in (modelled, sandwich)]
    logits, reach = coefficients @ at_points, sample.quantile * np.sqrt(np.maximum(*variances))
    return Curve(*(_stored(sigmoid(x)) for x in (points, logits, logits - reach, logits + reach)))


def decision_curve(rows: Risks, sample: Sample) -> Curve:
    """Return the net benefit at each threshold.

    Its interval joins Wilson's intervals for the shares of true and of false positives (Zou and
    Donner, 2008), so that it stays wide where few rows are treated.
    """
    odds, size = THRESHOLDS / (1 - THRESHOLDS), sample.rows
    true, false = (
        (len(risks) - np.searchsorted(np.sort(risks), THRESHOLDS)) / size
        for risks in (rows.risks[rows.happened], rows.risks[~rows.happened])
    )
    benefit = true - odds * false
    effective = np.full(len(THRESHOLDS), float(size))
    if sample.groups is not None:
        modelled = (true + odds**2 * false - benefit**2) / size
        for index, threshold in enumerate(THRESHOLDS):
            gains = np.where(rows.happened, 1, -odds[index]) * (rows.risks >= threshold)
            effective[index] /= sample.inflation((gains - benefit[index]) / size, modelled[index])
    (true_low, true_high), (false_low, false_high) = (wilson(x, effective) for x in (true, false))
    correlation = np.sqrt(true * false / ((1 - true) * (1 - false)))

    def joined(first: Array, second: Array) -> Array:
        return np.sqrt(first**2 + second**2 + 2 * correlation * first * second)

    low = benefit - joined(true - true_low, odds * (false_high - false))
    high = benefit + joined(true_high - true, odds * (false - false_low))
    return Curve(*map(_stored, (THRESHOLDS, benefit, low, high)))


def treat_all(rows: Risks) -> list[float]:
    """Return the net benefit of treating every row, at each threshold."""
    share = rows.happened.mean()
    return _stored(share - (1 - share) * THRESHOLDS / (1 - THRESHOLDS))
