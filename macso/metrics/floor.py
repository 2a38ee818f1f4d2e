"""The calibration error that sampling alone produces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.binned import bin_of, binned_error, class_bins
from macso.metrics.inputs import Array, as_matrix, blocks

DRAWN_AT_A_TIME = 2**16


class NoiseFloor(NamedTuple):
    """Means and standard deviations over the draws."""

    ece: float
    sce: float
    ece_sd: float
    sce_sd: float


def _usual_draws(rows: int) -> int:
    return max(10, min(200, 10_000_000 // rows))


def top_label_floor(confidence: Array, bins: int = 15, seed: int = 0) -> float:
    """The noise floor of ECE, where only the confidences are known."""
    rng, place = np.random.default_rng(seed), bin_of(confidence, bins)
    draws = (rng.random(len(place)) < confidence for _ in range(_usual_draws(len(place))))
    return float(np.mean([binned_error(place, confidence, right) for right in draws]))


def _draw(p: Array, class_gaps: Array, top_gaps: Array, rng: np.random.Generator) -> None:
    """Adds these rows to each draw's gaps. Most labels fall on the top class, so all count as
    that at first, and only the misses are looked at."""
    (size, classes), (draws, bins) = p.shape, top_gaps.shape
    rows, top = np.arange(size), p.argmax(1)
    confidence = p[rows, top]
    top_bin = bin_of(confidence, bins)
    top_cell = top * bins + top_bin
    class_gaps += np.bincount(top_cell, minlength=classes * bins)
    top_gaps += np.bincount(top_bin, 1 - confidence, bins)
    # Laid end to end, row i's probabilities cover (i, i + 1]: one search draws every label.
    ends = p.cumsum()
    above = ends[rows * classes + top] - rows
    step = max(1, DRAWN_AT_A_TIME // size)
    for start in range(0, draws, step):
        chance = rng.random((min(step, draws - start), size))
        missed = np.flatnonzero((chance >= above) | (chance < above - confidence))
        draw = missed // size
        row = missed - draw * size
        drawn = np.searchsorted(ends, row + chance.take(missed), side="right")
        label = (drawn - row * classes).clip(0, classes - 1)
        cell = label * bins + bin_of(p.take(row * classes + label), bins)
        draw += start
        np.add.at(class_gaps.ravel(), draw * classes * bins + cell, 1.0)
        np.subtract.at(class_gaps.ravel(), draw * classes * bins + top_cell.take(row), 1.0)
        np.subtract.at(top_gaps.ravel(), draw * bins + top_bin.take(row), 1.0)


def noise_floor(
    probs: ArrayLike, bins: int = 15, draws: int | None = None, seed: int = 0
) -> NoiseFloor:
    """ECE and SCE when the labels are drawn from ``probs`` themselves.

    This is what a perfectly calibrated model with these predictions would score on this many rows.
    There are 200 draws up to 50,000 rows, and fewer beyond, down to 10.
    """
    matrix = as_matrix(probs, "probabilities")
    size, classes = matrix.shape
    draws = _usual_draws(size) if draws is None else draws
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}")
    unused_labels = np.zeros(size, np.intp)
    rng = np.random.default_rng(seed)
    mass, _ = class_bins(matrix, unused_labels, bins)
    class_gaps, top_gaps = np.tile(-mass.ravel(), (draws, 1)), np.zeros((draws, bins))
    for values, sums, _ in blocks(matrix, unused_labels):
        _draw(values / sums[:, None], class_gaps, top_gaps, rng)
    eces, sces = np.abs(top_gaps).sum(1) / size, np.abs(class_gaps).sum(1) / size / classes
    return NoiseFloor(*map(float, (eces.mean(), sces.mean(), eces.std(), sces.std())))
