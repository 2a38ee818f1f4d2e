"""The L-BFGS minimiser for convex functions, with which the calibrators are fitted.

SciPy's L-BFGS accepts no initial estimate of the curvature, and therefore needs many more steps.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from macso.metrics.inputs import Array

MEMORY, MOST_STEPS, MOST_TRIES = 8, 500, 50
ROUNDING = 1e-6  # the relative error of a value that was computed in float32


def minimise(
    objective: Callable[[Array], tuple[float, Array]],
    point: Array,
    precondition: Callable[[Array], Array],
    tolerance: float,
) -> Array:
    """Return the point at which a convex function is smallest.

    Args:
        objective: returns the function's value and gradient at a point.
        point: where the search starts.
        precondition: multiplies a vector by an estimate of the inverse Hessian.
        tolerance: the search stops when it expects to lower the value by less than this.
    """
    (value, gradient), scale = objective(point), 1.0
    history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        # The two-loop recursion multiplies the gradient by the estimated inverse Hessian.
        step, weights = -gradient, []
        for move, gradient_change, product in reversed(history):
            weights.append(np.vdot(move, step) / product)
            step -= weights[-1] * gradient_change
        step = scale * precondition(step)
        for move, gradient_change, product in history:
            step += (weights.pop() - np.vdot(gradient_change, step) / product) * move
        if -np.vdot(gradient, step) < 2 * tolerance:
            break
        for _ in range(MOST_TRIES):  # shorten the step until it lowers the value enough
            new_value, new_gradient = objective(point + step)
            if new_value <= value + np.vdot(gradient, step) / 100 + ROUNDING * (1 + value):
                break
            step /= 3
        else:
            break
        gradient_change = new_gradient - gradient
        if (product := float(np.vdot(step, gradient_change))) > 0:
            history.append((step, gradient_change, product))
            scale = product / np.vdot(gradient_change, precondition(gradient_change))
        point, value, gradient = point + step, new_value, new_gradient
    return point
