"""The size and the class gap of cross-fitted LAC sets, under all of the bootstrap's weightings.

Each weighting sets the cutoffs anew. Their noise does not cancel between two methods, so intervals
that kept the cutoffs fixed would be too narrow.
"""

import numpy as np

from macso.evaluation.set_scores import RowWeights
from macso.metrics.cells import ROWS_AT_A_TIME, sums_by_cell
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions

ROUNDING = 1e-6  # of a sum of the rows' weights


def resample_lac(
    probs: Array, test: Predictions, halves: Array, weights: RowWeights, coverage: float
) -> dict[str, Array]:
    """Return `lac_size` and `lac_class_gap` under each weighting. ``halves`` is 0 or 1 by row."""
    labels, draws, classes = test.labels, test.weights, probs.shape[1]
    true = probs[np.arange(len(labels)), labels]
    sizes, missed, totals = np.zeros(draws.shape[1]), *np.zeros((2, classes, draws.shape[1]))
    drawn = np.zeros(draws.shape[1])
    for half in (0, 1):
        own, other = np.flatnonzero(halves == half), np.flatnonzero(halves != half)
        cutoffs, count = _cutoffs(true[other], weights.overall[other], draws[other], coverage)
        drawn += count
        for rows in np.split(own, range(ROWS_AT_A_TIME, len(own), ROWS_AT_A_TIME)):
            sizes += _total_sizes(probs[rows], cutoffs, weights.overall[rows], draws[rows])
            totals += _by_class(labels[rows], classes, weights.in_class[rows], draws[rows])
            low = rows[true[rows] < cutoffs.max()]
            misses = draws[low] * (true[low, None] < cutoffs)
            missed += _by_class(labels[low], classes, weights.in_class[low], misses)
    present = totals > 0
    gaps = np.abs(1 - missed / np.where(present, totals, 1) - coverage)
    return {"lac_size": sizes / drawn, "lac_class_gap": gaps.mean(0, where=present)}


def _cutoffs(true: Array, weights: Array, draws: Array, coverage: float) -> tuple[Array, Array]:
    """Return the `cutoff` under each weighting, and the number of rows or groups that it draws."""
    drawn = np.einsum("i,ij->j", weights, draws).round()
    allowed = drawn - (drawn + 1) * coverage + ROUNDING  # the weight that may lie below the cutoff
    rising = np.argsort(true)
    below, places = np.zeros(len(drawn)), np.zeros(len(drawn), np.intp)
    # Only the lowest rows matter, so they are summed a few at a time.
    for rows in np.split(rising, range(256, len(rising), 256)):
        sums = below + np.cumsum(weights[rows, None] * draws[rows], axis=0)
        below, places = sums[-1], places + (sums <= allowed).sum(0)
        if (below > allowed).all():
            break
    return np.where(allowed < 0, -np.inf, true[rising[places]]), drawn


def _total_sizes(probs: Array, cutoffs: Array, weights: Array, draws: Array) -> Array:
    """Return the weighted sum of the sets' sizes, for each weighting with its own cutoff."""
    rising, places = np.sort(cutoffs), np.flatnonzero(probs >= cutoffs.min())
    rows = places // probs.shape[1]
    reached = np.searchsorted(rising, probs.ravel()[places], "right")  # this many cutoffs
    starts = np.searchsorted(rows, np.arange(len(probs) + 1))
    sums = sums_by_cell(starts, reached, weights[rows], len(rising) + 1, draws)
    in_set = np.arange(len(sums))[:, None] > np.searchsorted(rising, cutoffs)
    return sums.sum(0, np.float64, where=in_set)


def _by_class(labels: Array, classes: int, weights: Array, draws: Array) -> Array:
    """Return the weight of each class's rows under each weighting."""
    return sums_by_cell(np.arange(len(labels) + 1), labels, weights, classes, draws)
