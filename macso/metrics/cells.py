"""Sums values into cells, such as bins, under all of the bootstrap's weightings at once.

``weights`` has shape (rows, weightings), and says how often each weighting draws each row.
"""

import numpy as np

from macso.metrics.inputs import Array

ROWS_AT_A_TIME = 2**14


def sums_by_cell(starts: Array, cells: Array, values: Array, count: int, weights: Array) -> Array:
    """Return the weighted sum of each cell's values, in an array of shape (count, weightings).

    A row may add to several cells. Row i owns the entries of ``cells`` and ``values`` from
    ``starts[i]`` up to ``starts[i + 1]``.
    """
    from scipy.sparse import csc_array  # a slow import, which only the bootstrap needs

    matrix = csc_array((values.astype(np.float32), cells, starts), (count, len(weights)))
    return matrix @ weights.astype(np.float32)


def rows_drawn(weights: Array) -> Array:
    """Return how many rows each weighting draws, or at least 1. It varies if groups are drawn."""
    return np.maximum(weights.sum(0, np.uint32), 1)


def means_by_cell(cells: Array, values: Array, count: int, weights: Array) -> Array:
    """Return the weighted sum of each cell's values, divided by the number of rows drawn.

    Row i adds ``values[i]`` to the cell ``cells[i]``. The result has shape (count, weightings).
    """
    total = np.zeros((count, weights.shape[1]))
    for start in range(0, len(cells), ROWS_AT_A_TIME):
        part = slice(start, start + ROWS_AT_A_TIME)
        starts = np.arange(len(cells[part]) + 1)
        total += sums_by_cell(starts, cells[part], values[part], count, weights[part])
    return total / rows_drawn(weights)
