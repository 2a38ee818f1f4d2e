"""Sums over groups of rows, under all of the bootstrap's weightings at once."""

import numpy as np

from macso.metrics.inputs import Array

ROWS_AT_A_TIME = 2**14


def sums_by_cell(starts: Array, cells: Array, values: Array, count: int, weights: Array) -> Array:
    """For each of ``count`` cells and each weighting, the weighted sum of the cell's values.

    Row i has the cells and values from ``starts[i]`` to ``starts[i + 1]``.
    """
    from scipy.sparse import csc_array  # a slow import, which scoring alone does without

    matrix = csc_array((values.astype(np.float32), cells, starts), (count, len(weights)))
    return matrix @ weights.astype(np.float32)


def rows_drawn(weights: Array) -> Array:
    """Return each weighting's number of rows, and at least 1. It varies where groups are drawn."""
    return np.maximum(weights.sum(0, np.uint32), 1)


def means_by_cell(place: Array, values: Array, count: int, weights: Array) -> Array:
    """The same for one value of each row, and divided by the number of rows that are drawn."""
    total = np.zeros((count, weights.shape[1]))
    for start in range(0, len(place), ROWS_AT_A_TIME):
        part = slice(start, start + ROWS_AT_A_TIME)
        starts = np.arange(len(place[part]) + 1)
        total += sums_by_cell(starts, place[part], values[part], count, weights[part])
    return total / rows_drawn(weights)
