"""L-BFGS for convex functions. SciPy's takes no first guess of the curvature, and so many steps."""

from collections import deque
from collections.abc import Callable

import numpy as np

from macso.metrics.inputs import Array

MEMORY, MOST_STEPS, MOST_TRIES = 8, 500, 50
ROUNDING = 1e-6  # of a value that was worked out in float32


def minimise(
    objective: Callable[[Array], tuple[float, Array]],
    point: Array,
    undo_curvature: Callable[[Array], Array],
    tolerance: float,
) -> Array:
    """``objective`` gives a value and its gradient. It stops when less than ``tolerance`` is left
    to gain, by its own estimate."""
    (value, gradient), scale = objective(point), 1.0
    past: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        step, weights = -gradient, []
        for moved, turned, product in reversed(past):
            weights.append(np.vdot(moved, step) / product)
            step -= weights[-1] * turned
        step = scale * undo_curvature(step)
        for moved, turned, product in past:
            step += (weights.pop() - np.vdot(turned, step) / product) * moved
        if -np.vdot(gradient, step) < 2 * tolerance:
            break
        for _ in range(MOST_TRIES):
            new_value, new_gradient = objective(point + step)
            if new_value <= value + np.vdot(gradient, step) / 100 + ROUNDING * (1 + value):
                break
            step /= 3
        else:
            break
        turned = new_gradient - gradient
        if (product := float(np.vdot(step, turned))) > 0:
            past.append((step, turned, product))
            scale = product / np.vdot(turned, undo_curvature(turned))
        point, value, gradient = point + step, new_value, new_gradient
    return point
