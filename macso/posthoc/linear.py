"""Fits ``softmax(x + change(x))`` for Dirichlet calibration and structured scaling.

The change is an affine function of the features x, and weight decay keeps it small. It is stored
as a matrix with a row for each class, which holds that class's weights and then its bias.

The data is split into blocks that fit a core's cache. A block is float32, which halves the time.
Its shape is (classes, rows), since NumPy reduces a short last axis slowly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from macso.metrics.inputs import Array, row_slices
from macso.posthoc.inputs import below_top
from macso.posthoc.lbfgs import minimise

# Logits are clipped this far below their row's largest. Products of smaller probabilities would be
# denormal numbers, which are slow.
LOWEST_LOGIT = -60


class Block(NamedTuple):
    """The features x of some rows, of shape (classes, rows), and their labels y."""

    x: Array
    y: Array


def blocks_of(logits: Array, y: Array, features: Callable[[Array], Array]) -> list[Block]:
    """Split the data into blocks. ``features`` computes x from the result of `below_top`."""
    return [
        Block(np.ascontiguousarray(features(below_top(logits, rows)).T, np.float32), y[rows])
        for rows in row_slices(logits)
    ]


def nll_by_row(logits: Array, y: Array) -> Array:
    """Return the NLL of each row of a block, and overwrite the logits with probabilities."""
    logits -= logits.max(0)
    at_label = logits[y, np.arange(len(y))]
    np.exp(np.maximum(logits, LOWEST_LOGIT, out=logits), out=logits)
    total = logits.sum(0)
    logits *= 1 / total
    return np.log(total) - at_label


class Form(NamedTuple):
    """The structure of a change: a full matrix of weights, or a single weight for each class.

    Attributes:
        logits: returns ``x + change(x)``, given the change and x.
        sums: takes a value for each class and row, and x. For each entry of the change, it returns
            the sum over the rows of that value times the feature which the entry multiplies.
    """

    logits: Callable[[Array, Array], Array]
    sums: Callable[[Array, Array], Array]


def _matrix_logits(change: Array, x: Array) -> Array:
    logits = change[:, :-1] @ x
    logits += x
    logits += change[:, -1:]
    return logits


def _vector_logits(change: Array, x: Array) -> Array:
    logits = (1 + change[:, :1]) * x
    logits += change[:, 1:]
    return logits


MATRIX = Form(_matrix_logits, lambda by, x: np.column_stack([by @ x.T, by.sum(1)]))
VECTOR = Form(_vector_logits, lambda by, x: np.column_stack([np.vecdot(by, x), by.sum(1)]))


class Problem:
    """The mean NLL of some rows, which `solve` can minimise under different penalties."""

    def __init__(self, blocks: list[Block], form: Form) -> None:
        self.blocks, self.form, self.rows = blocks, form, sum(len(y) for _, y in blocks)
        first, second = np.divide(sum(self._moments(x, y) for x, y in blocks), self.rows)
        # The initial Hessian of a class's parameters is nearly `outer outer' + diag(variance)`.
        # The first term is by far the larger, since log-probabilities lie far from 0.
        self.outer = first / np.sqrt(first[:, -1:])
        self.variance = np.maximum(second - self.outer**2, 0)

    def _moments(self, x: Array, y: Array) -> Array:
        """Return the sums of x and of x squared, weighted by ``p (1 - p)`` as in the Hessian."""
        p = x.copy()
        nll_by_row(p, y)
        spread = p * (1 - p) + 1e-7
        return np.array([self.form.sums(spread, x), self.form.sums(spread, x * x)], np.float64)

    def _nll(self, change: Array) -> tuple[float, Array]:
        """Return the mean NLL under a change, and its gradient."""
        change32, value, gradient = change.astype(np.float32), 0.0, np.zeros_like(change)
        for x, y in self.blocks:
            p = self.form.logits(change32, x)
            value += nll_by_row(p, y).sum(dtype=np.float64)
            p[y, np.arange(len(y))] -= 1
            gradient += self.form.sums(p, x)
        return value / self.rows, gradient / self.rows

    def solve(self, decay: Array, tolerance: float, start: Array | None = None) -> Array:
        """Return the change that minimises the mean NLL plus ``sum(decay * change^2)``."""
        inverse = 1 / (self.variance + 2 * decay)
        along = self.outer * inverse
        along /= np.sqrt(1 + np.vecdot(along, self.outer))[:, None]

        def objective(change: Array) -> tuple[float, Array]:
            (value, gradient), pull = self._nll(change), decay * change
            return value + np.vdot(pull, change), gradient + 2 * pull

        def precondition(gradient: Array) -> Array:  # by the Sherman-Morrison formula
            return inverse * gradient - along * np.vecdot(along, gradient)[:, None]

        start = np.zeros_like(decay) if start is None else start
        return minimise(objective, start, precondition, tolerance)
