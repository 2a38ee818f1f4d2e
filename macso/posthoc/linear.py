"""Fits ``softmax(x + change(x))``, where the change is linear in x and held back by a penalty.

The rows come in blocks that fit a core's cache. A block is float32, which halves the time, and
classes by rows, since NumPy reduces a short last axis slowly.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from macso.metrics.inputs import Array, row_slices
from macso.posthoc.inputs import RowMap, below_top
from macso.posthoc.lbfgs import minimise

LOWEST_LOGIT = -60  # below the top one. Products of smaller probabilities are denormal, and slow.


class Block(NamedTuple):
    x: Array
    y: Array


def blocks_of(logits: Array, y: Array, step: RowMap) -> list[Block]:
    """Of x, which is ``step`` of the rows `below_top`."""
    return [
        Block(np.ascontiguousarray(step(below_top(logits, rows)).T, np.float32), y[rows])
        for rows in row_slices(logits)
    ]


def nll_by_row(logits: Array, y: Array) -> Array:
    """The logits become their probabilities."""
    logits -= logits.max(0)
    at_label = logits[y, np.arange(len(y))]
    np.exp(np.maximum(logits, LOWEST_LOGIT, out=logits), out=logits)
    total = logits.sum(0)
    logits *= 1 / total
    return np.log(total) - at_label


class Form(NamedTuple):
    """A change has a row for each class, of some weights and then a bias."""

    logits: Callable[[Array, Array], Array]  # of the change and x
    sums: Callable[[Array, Array], Array]  # over the rows, of a value by class times each input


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


def _total(parts: Iterable[Array]) -> Array:
    return sum(part.astype(np.float64) for part in parts)  # type: ignore[return-value]


class Problem:
    """The mean NLL of some rows, to be minimised under one penalty or several."""

    def __init__(self, blocks: list[Block], form: Form) -> None:
        self.blocks, self.form, self.rows = blocks, form, sum(len(y) for _, y in blocks)
        first, second = _total(self._moments(*block) for block in blocks) / self.rows
        # A class's curvature at the start is nearly `outer outer' + diag(variance)`. The first part
        # is by far the larger, since log-probabilities lie far from 0.
        self.outer = first / np.sqrt(first[:, -1:])
        self.variance = np.maximum(second - self.outer**2, 0)

    def _moments(self, x: Array, y: Array) -> Array:
        p = x.copy()
        nll_by_row(p, y)
        spread = p * (1 - p) + 1e-7
        return np.array([self.form.sums(spread, x), self.form.sums(spread, x * x)])

    def _nll(self, change: Array) -> tuple[float, Array]:
        narrow, value, gradient = change.astype(np.float32), 0.0, np.zeros_like(change)
        for x, y in self.blocks:
            p = self.form.logits(narrow, x)
            value += nll_by_row(p, y).sum(dtype=np.float64)
            p[y, np.arange(len(y))] -= 1
            gradient += self.form.sums(p, x)
        return value / self.rows, gradient / self.rows

    def solve(self, decay: Array, tolerance: float, start: Array | None = None) -> Array:
        """The change that minimises the NLL plus ``sum(decay * change^2)``, to ``tolerance``."""
        inverse = 1 / (self.variance + 2 * decay)
        along = self.outer * inverse
        along /= np.sqrt(1 + np.vecdot(along, self.outer))[:, None]

        def objective(change: Array) -> tuple[float, Array]:
            (value, gradient), pull = self._nll(change), decay * change
            return value + np.vdot(pull, change), gradient + 2 * pull

        def undo_curvature(gradient: Array) -> Array:  # by Sherman and Morrison's formula
            return inverse * gradient - along * np.vecdot(along, gradient)[:, None]

        start = np.zeros_like(decay) if start is None else start
        return minimise(objective, start, undo_curvature, tolerance)
