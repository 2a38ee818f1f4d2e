"""Fits ``softmax(x + change(x))``, where the change is linear in x and held back by a penalty."""

from collections.abc import Callable

import numpy as np

from macso.metrics.inputs import Array, softmax


def nll_and_residuals(logits: Array, y: Array) -> tuple[float, Array]:
    """The mean NLL and its gradient, for logits that are classes by rows, and are used up.

    NumPy reduces a short last axis slowly.
    """
    rows = np.arange(len(y))
    logits -= logits.max(0)
    at_label = logits[y, rows]
    p = np.exp(logits, out=logits)
    total = p.sum(0)
    p /= total * len(y)
    p[y, rows] -= 1 / len(y)
    return float((np.log(total) - at_label).mean()), p


def minimise(
    nll: Callable[[Array], tuple[float, Array]], curvature: Array, decay: Array, tolerance: float
) -> Array:
    """The change that minimises ``nll(change) + sum(decay * change^2)``.

    The parameters' curvatures differ by orders of magnitude. Dividing them out, by their values at
    the start, saves L-BFGS most of its steps.
    """
    from scipy.optimize import minimize  # a slow import, which scoring alone does without

    scale = (curvature + 2 * decay + 1e-4) ** -0.5

    def objective(step: Array) -> tuple[float, Array]:
        change = scale * step.reshape(scale.shape)
        value, gradient = nll(change)
        return value + (decay * change**2).sum(), (scale * (gradient + 2 * decay * change)).ravel()

    options = {"maxiter": 500, "ftol": tolerance}
    found = minimize(objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options=options)
    return scale * found.x.reshape(scale.shape)


def fit_matrix(x: Array, y: Array, decay: Array, tolerance: float) -> Array:
    """``[W, b]``, shrunk towards ``[I, 0]``, for ``x`` with a last column of ones."""
    identity, p = np.eye(*decay.shape), softmax(x[:, :-1])

    def nll(change: Array) -> tuple[float, Array]:
        value, residuals = nll_and_residuals((identity + change) @ x.T, y)
        return value, residuals @ x

    return identity + minimise(nll, (p * (1 - p)).T @ x**2 / len(y), decay, tolerance)
