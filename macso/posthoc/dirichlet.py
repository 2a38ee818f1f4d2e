"""Dirichlet calibration with off-diagonal and intercept penalties (Kull et al., 2019)."""

from dataclasses import dataclass
from itertools import product
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array
from macso.posthoc.affine import AffineCalibrator, AffineMap, fitted_array
from macso.posthoc.linear import MATRIX, Block, Problem, blocks_of, nll_by_row
from macso.posthoc.temperature import best_temperature

OFF_DIAGONAL_PENALTIES = (1e4, 1e2, 1.0, 1e-2)
BIAS_PENALTIES = (1e2, 1e-2)
FOLDS = 3
PRIOR_SD = 0.3  # how far the prior lets an entry of W stray from I / T, in units of 1 / T
STANDARD_ERRORS = 2  # a cross-validated gain must exceed this many standard errors
TOLERANCE, SEARCH_TOLERANCE = 1e-9, 1e-6  # for the final fit, and for cross-validation


@dataclass
class DirichletCalibration(AffineCalibrator):
    """Dirichlet calibration: ``softmax(W log p + b)`` for probabilities p (Kull et al., 2019).

    The fit is shrunk towards temperature scaling, which is ``W = I / T`` and ``b = 0``. It
    penalises the mean square of W's off-diagonal entries, and the mean square of b. The strengths
    of these two penalties are chosen by 3-fold cross-validation on the data given to `fit`. The
    result is temperature scaling if that shows no clear gain, or if a class is absent.

    Args:
        weights: W, of shape (classes, classes). `fit` sets all three arguments.
        bias: b, of shape (classes,).
        penalties: the chosen off-diagonal and bias penalties, or None for temperature scaling.

    Example:
        A model is right 90% of the time when it predicts class 0, but only 50% of the time when it
        predicts class 1. No temperature can correct both:

        >>> from macso.posthoc import DirichletCalibration
        >>> logits = [[2.0, 0.0]] * 1000 + [[0.0, 2.0]] * 1000
        >>> labels = [0] * 900 + [1] * 100 + [0] * 500 + [1] * 500
        >>> calibrator = DirichletCalibration().fit(logits, labels)
        >>> calibrator.predict_proba([[2.0, 0.0], [0.0, 2.0]]).round(1).tolist()
        [[0.9, 0.1], [0.5, 0.5]]
    """

    weights: ArrayLike | None = None
    bias: ArrayLike | None = None
    penalties: tuple[float, float] | None = None

    def _fit(self, z: Array, y: Array) -> None:
        if len(y) < 2:
            raise ValueError("cross-validation needs at least 2 rows")
        temperature, classes = best_temperature(z, y), z.shape[1]
        # The features are log p / T, so that a change of zero gives temperature scaling.
        blocks = blocks_of(z, y, lambda block: _log_probabilities(block, np) / temperature)
        # If a class is absent from the labels, the fit would learn that it never occurs.
        self.penalties = _choose_penalties(blocks) if len(np.unique(y)) == classes else None
        change = np.zeros((classes, classes + 1))
        if self.penalties:
            problem = Problem(blocks, MATRIX)
            change = problem.solve(_decay(problem, *self.penalties), TOLERANCE)
        self.weights, self.bias = (np.eye(classes) + change[:, :-1]) / temperature, change[:, -1]

    def affine_map(self) -> AffineMap:
        return AffineMap(_log_probabilities, fitted_array(self.weights), fitted_array(self.bias))


def _log_probabilities(z: Array, library: ModuleType) -> Array:
    return z - library.log(library.einsum("ij->i", library.exp(z)))[:, None]


def _select_rows(blocks: list[Block], mask: Array) -> list[Block]:
    """Return the blocks with only the rows at which ``mask`` is true."""
    masks = np.split(mask, np.cumsum([len(y) for _, y in blocks[:-1]], dtype=int))
    return [Block(x.compress(m, 1), y[m]) for (x, y), m in zip(blocks, masks, strict=True)]


def _nll_by_row(blocks: list[Block], change: Array) -> Array:
    change = change.astype(np.float32)
    return np.concatenate([nll_by_row(MATRIX.logits(change, x), y) for x, y in blocks])


def _choose_penalties(blocks: list[Block]) -> tuple[float, float] | None:
    """Return the best penalties, or None if they do not clearly beat temperature scaling."""
    rows, classes = sum(len(y) for _, y in blocks), len(blocks[0].x)
    fold = np.random.default_rng(0).permutation(rows) % FOLDS
    gains = {pair: np.zeros(rows) for pair in product(OFF_DIAGONAL_PENALTIES, BIAS_PENALTIES)}
    for held_out in (fold == k for k in np.unique(fold)):
        problem = Problem(_select_rows(blocks, ~held_out), MATRIX)
        unseen = _select_rows(blocks, held_out)
        change = np.zeros((classes, classes + 1))
        scaled_nll = _nll_by_row(unseen, change)
        for penalties in gains:  # each fit starts from the result of the previous fit
            change = problem.solve(_decay(problem, *penalties), SEARCH_TOLERANCE, change)
            gains[penalties][held_out] = scaled_nll - _nll_by_row(unseen, change)
    best = max(gains, key=lambda penalties: gains[penalties].mean())
    error = gains[best].std(ddof=1) / np.sqrt(rows)
    return best if gains[best].mean() > STANDARD_ERRORS * error else None


def _decay(problem: Problem, off_diagonal: float, bias: float) -> Array:
    """Return the weight decay of each entry of the change, under the two given penalties."""
    classes, rows = len(problem.outer), problem.rows
    # A weak prior is added, which matters only when there are few rows. Without it, the weights of
    # a class with no wrong prediction would grow without limit.
    decay = np.full((classes, classes + 1), 0.5 / PRIOR_SD**2 / rows)
    decay[:, :-1] += (1 - np.eye(classes)) * off_diagonal / (classes * (classes - 1))
    decay[:, -1] = bias / classes + 0.5 / rows
    return decay
