"""Dirichlet calibration with off-diagonal and intercept penalties (Kull et al., 2019)."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, as_labels, log_total, softmax
from macso.posthoc.inputs import as_fitted, as_logits, mapped
from macso.posthoc.linear import MATRIX, Block, Problem, blocks_of, nll_by_row
from macso.posthoc.saving import Saved
from macso.posthoc.temperature import best_temperature

OFF_DIAGONAL_PENALTIES = (1e4, 1e2, 1.0, 1e-2)
BIAS_PENALTIES = (1e2, 1e-2)
FOLDS = 3
PRIOR_SD = 0.3  # of each entry of W around temperature scaling's, in units of 1 / T
STANDARD_ERRORS = 2  # that a cross-validated gain must exceed
TOLERANCE, SEARCH_TOLERANCE = 1e-9, 1e-6  # of the objective


@dataclass
class DirichletCalibration(Saved):
    """``softmax(W log p + b)``, shrunk towards temperature scaling: ``W = I / T, b = 0``.

    The mean square of W's off-diagonal and that of b are penalised. Their two weights are chosen
    by 3-fold cross-validation inside the data given to `fit`. Unless that shows a clear gain over
    temperature scaling, and every class occurs, the result is temperature scaling, and
    ``penalties`` is None.
    """

    weights: ArrayLike | None = None
    bias: ArrayLike | None = None
    penalties: tuple[float, float] | None = None

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        z = as_logits(logits)
        y = as_labels(labels, z)
        if len(y) < 2:
            raise ValueError("cross-validation needs at least 2 rows")
        temperature, classes = best_temperature(z, y), z.shape[1]
        # Of log p / T, so that no change is temperature scaling.
        blocks = blocks_of(z, y, lambda block: _log_p(block) / temperature)
        # Without every class, it would learn that the missing ones never occur.
        self.penalties = _cross_validated(blocks) if len(np.unique(y)) == classes else None
        change = np.zeros((classes, classes + 1))
        if self.penalties:
            problem = Problem(blocks, MATRIX)
            change = problem.solve(_decay(problem, *self.penalties), TOLERANCE)
        self.weights, self.bias = (np.eye(classes) + change[:, :-1]) / temperature, change[:, -1]
        return self

    def transform(self, logits: ArrayLike) -> Array:
        """The calibrated logits."""
        z, weights, bias = as_fitted(logits, self.weights, self.bias)
        return mapped(z, lambda block: _log_p(block) @ weights.T + bias)

    def predict_proba(self, logits: ArrayLike) -> Array:
        return softmax(self.transform(logits))


def _log_p(below_top: Array) -> Array:
    return below_top - log_total(below_top)[:, None]


def _chosen(blocks: list[Block], marked: Array) -> list[Block]:
    marks = np.split(marked, np.cumsum([len(y) for _, y in blocks[:-1]], dtype=int))
    return [Block(x.compress(m, 1), y[m]) for (x, y), m in zip(blocks, marks, strict=True)]


def _nll_by_row(blocks: list[Block], change: Array) -> Array:
    narrow = change.astype(np.float32)
    return np.concatenate([nll_by_row(MATRIX.logits(narrow, x), y) for x, y in blocks])


def _cross_validated(blocks: list[Block]) -> tuple[float, float] | None:
    """The best penalties, or None if they do not clearly beat temperature scaling."""
    rows, classes = sum(len(y) for _, y in blocks), len(blocks[0].x)
    fold = np.random.default_rng(0).permutation(rows) % FOLDS
    gains = {pair: np.zeros(rows) for pair in product(OFF_DIAGONAL_PENALTIES, BIAS_PENALTIES)}
    for held in (fold == k for k in np.unique(fold)):
        problem, unseen = Problem(_chosen(blocks, ~held), MATRIX), _chosen(blocks, held)
        change = np.zeros((classes, classes + 1))
        scaled = _nll_by_row(unseen, change)
        for penalties in gains:  # each starts where the last has ended
            change = problem.solve(_decay(problem, *penalties), SEARCH_TOLERANCE, change)
            gains[penalties][held] = scaled - _nll_by_row(unseen, change)
    best = max(gains, key=lambda penalties: gains[penalties].mean())
    error = gains[best].std(ddof=1) / np.sqrt(rows)
    return best if gains[best].mean() > STANDARD_ERRORS * error else None


def _decay(problem: Problem, off_diagonal: float, bias: float) -> Array:
    classes, rows = len(problem.outer), problem.rows
    # A weak prior besides, which only a few rows feel: for a class with no wrong row, nothing else
    # would hold its weights back.
    decay = np.full((classes, classes + 1), 0.5 / PRIOR_SD**2 / rows)
    decay[:, :-1] += (1 - np.eye(classes)) * off_diagonal / (classes * (classes - 1))
    decay[:, -1] = bias / classes + 0.5 / rows
    return decay
