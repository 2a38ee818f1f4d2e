"""Fits the small logistic regressions behind the calibration intercept, slope and curve."""

import numpy as np

from macso.metrics.inputs import Array

MOST_STEPS, TOLERANCE = 100, 1e-9


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(logits, -700)))


def logit(share: float) -> float:
    return float(np.log(share) - np.log1p(-share))


def fit_intercept(logits: Array, happened: Array) -> float:
    """Return the number that, added to every logit, makes the risks sum to the number of events.

    This is the maximum-likelihood intercept with the slope held at 1. Both classes must occur.
    """
    events, centre = np.count_nonzero(happened), logit(happened.mean())
    low, high = centre - logits.max(), centre - logits.min()
    intercept = float(np.clip(0, low, high))
    for _ in range(MOST_STEPS):
        risks = sigmoid(logits + intercept)
        lacking = events - risks.sum()
        step = lacking / max(risks @ (1 - risks), 1e-100)
        if abs(step) < TOLERANCE:
            break
        low, high = (intercept, high) if lacking > 0 else (low, intercept)
        # Newton's step overshoots if the risks are near 0 or 1, and then the range is halved.
        intercept = intercept + step if low < intercept + step < high else (low + high) / 2
    return float(intercept)


def fit_logistic(inputs: Array, happened: Array) -> Array | None:
    """Return the maximum-likelihood coefficients, or None if Newton's method finds no maximum.

    ``inputs`` has shape (coefficients, rows), and its first row is all ones.
    """
    signs = np.where(happened, -1.0, 1.0)
    coefficients = np.zeros(len(inputs))
    coefficients[0] = logit(happened.mean())

    def loss_of(coefficients: Array) -> float:
        errors = signs * (coefficients @ inputs)
        return float(np.maximum(errors, 0).sum() + np.log1p(np.exp(-np.abs(errors))).sum())

    loss = loss_of(coefficients)
    for _ in range(MOST_STEPS):
        risks = sigmoid(coefficients @ inputs)
        curvature = information(inputs, risks)
        if np.linalg.cond(curvature) > 1e13:
            return None
        step = np.linalg.solve(curvature, inputs @ (happened - risks))
        if np.abs(step).max() < 1e-5:  # the next step would be about the square of this one
            return coefficients + step
        while (after := loss_of(coefficients + step)) > loss * (1 + 1e-12):
            step /= 2
        coefficients, loss = coefficients + step, after
    return None


def information(inputs: Array, risks: Array) -> Array:
    """Return the Fisher information of the coefficients, given the fitted risks."""
    return (inputs * (risks * (1 - risks))) @ inputs.T


def line_inputs(logits: Array) -> Array:
    """Return the inputs of a straight line: ones, and the standardised logits."""
    return np.array([np.ones(len(logits)), (logits - logits.mean()) / logits.std()])
