"""Scores predicted risks, and gives each score its interval. intervals.py explains the method."""

import math
from dataclasses import replace

import numpy as np

from macso.evaluation.assessment import Estimate, RiskScores
from macso.evaluation.intervals import Sample, Z, estimate, wilson
from macso.metrics.discrimination import Levels
from macso.metrics.events import Risks
from macso.metrics.inputs import Array
from macso.metrics.logistic import fit_intercept, fit_logistic, information, line_inputs, sigmoid
from macso.metrics.recalibration import NEARLY_NOTHING, NO_MAXIMUM

NO_SLOPE = "There is no slope, because every row has the same risk."


def risk_scores(rows: Risks, losses: Array, sample: Sample) -> RiskScores:
    """Return the scores of some rows. ``losses`` holds each row's negative log-likelihood."""
    scores = RiskScores(
        rows=sample.rows,
        events=rows.events,
        mean_risk=sample.mean(rows.risks, most=1),
        observed=sample.share(rows.happened),
        notes=list(sample.notes),
    )
    if rows.one_class:
        scores.notes.append(f"The risks cannot be judged, because {rows.one_class}.")
        return scores
    intercept = slope = None
    if rows.separated:
        scores.notes.append(f"There is no intercept or slope, because {rows.separated}.")
    else:
        intercept = _intercept(rows, sample)
        slope = None if rows.constant else _slope(rows, sample)
        if not slope:
            scores.notes.append(
                NO_SLOPE if rows.constant else f"There is no slope, because {NO_MAXIMUM}."
            )
    ratio = _observed_to_expected(rows, sample)
    if not ratio:
        scores.notes.append("There is no O:E, because every risk is 0.")
    levels = Levels.of(rows.logits, rows.happened)
    # If the risks are right, this is the variance of each row's label.
    variances = rows.risks * (1 - rows.risks) / sample.rows**2
    squares = 2 * (rows.happened - rows.risks) ** 2
    return replace(
        scores,
        observed_to_expected=ratio,
        intercept=intercept,
        slope=slope,
        auroc=Estimate(0.5, 0.5, 0.5) if rows.constant else _auroc(levels, rows, sample),
        average_precision=scores.observed if rows.constant else _precision(levels, rows, sample),
        nll=sample.mean(losses, modelled=variances @ rows.logits**2),
        brier=sample.mean(squares, 2, modelled=variances @ (2 - 4 * rows.risks) ** 2),
    )


def _observed_to_expected(rows: Risks, sample: Sample) -> Estimate | None:
    expected = float(rows.risks.sum())
    if expected < NEARLY_NOTHING:
        return None
    ratio = rows.events / expected
    influence = (rows.happened - ratio * rows.risks) / rows.events  # on the ratio's logarithm
    scaled = np.minimum(ratio * rows.risks, 1)
    factor = math.exp(sample.reach(influence, scaled @ (1 - scaled) / rows.events**2))
    return estimate(ratio, ratio / factor, ratio * factor)


def _intercept(rows: Risks, sample: Sample) -> Estimate | None:
    intercept = fit_intercept(rows.logits, rows.happened)
    fitted = sigmoid(rows.logits + intercept)
    variance = 1 / max(fitted @ (1 - fitted), 1e-100)
    reach = sample.reach((rows.happened - fitted) * variance, variance)
    return estimate(intercept, intercept - reach, intercept + reach)


def _slope(rows: Risks, sample: Sample) -> Estimate | None:
    inputs = line_inputs(rows.logits)
    coefficients = fit_logistic(inputs, rows.happened)
    if coefficients is None:
        return None
    fitted = sigmoid(coefficients @ inputs)
    covariance = np.linalg.inv(information(inputs, fitted))
    reach = sample.reach(covariance[1] @ inputs * (rows.happened - fitted), covariance[1, 1])
    return estimate(*(coefficients[1] + np.array([0, -reach, reach])) / rows.logits.std())


def _auroc(levels: Levels, rows: Risks, sample: Sample) -> Estimate | None:
    """Return the AUROC with Newcombe's interval (2006), widened to DeLong's variance."""
    area, events, others = levels.auroc, rows.events, sample.rows - rows.events

    def variance_at(area: float) -> float:
        pairs = ((1 - area) / (2 - area) + area / (1 + area)) * (sample.rows / 2 - 1)
        return area * (1 - area) * (1 + pairs) / (events * others)

    of_events, of_others = (levels.others_below - area), (levels.events_above - area)
    influence = np.where(
        rows.happened, of_events[levels.of_row] / events, of_others[levels.of_row] / others
    )
    inflation = sample.inflation(influence, variance_at(area))

    def limit(outside: float) -> float:
        """Bisect for the true area from which the observed area lies just `Z` sd away."""
        inside = area
        for _ in range(40):
            middle = (inside + outside) / 2
            is_near = (middle - area) ** 2 <= Z**2 * inflation * variance_at(middle)
            inside, outside = (middle, outside) if is_near else (inside, middle)
        return inside

    return estimate(area, limit(0), limit(1))


def _precision(levels: Levels, rows: Risks, sample: Sample) -> Estimate | None:
    """Return the average precision, modelled as a share of the events (Boyd et al., 2013)."""
    area, precision = levels.average_precision, levels.precision
    # A row changes the precision of every event at or below its level.
    weights = levels.events / (levels.events + levels.others).cumsum()
    raised, lowered = (np.cumsum(x[::-1])[::-1] for x in (weights, weights * precision))
    of_events = (precision - area + raised)[levels.of_row]
    influence = (rows.happened * of_events - lowered[levels.of_row]) / rows.events
    inflation = sample.inflation(influence, area * (1 - area) / rows.events)
    return estimate(area, *map(float, wilson(area, rows.events / inflation)))
