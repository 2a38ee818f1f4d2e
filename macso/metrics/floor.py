"""The calibration error that sampling alone produces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.binned import bin_of, binned_error, class_bins
from macso.metrics.inputs import Array, as_matrix, blocks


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
    class_gaps = np.tile(-mass.ravel(), (draws, 1))
    top_gaps = np.zeros((draws, bins))
    for values, sums, _ in blocks(matrix, unused_labels):
        p = values / sums[:, None]
        rows = np.arange(len(p))
        # Laid end to end, row i's probabilities cover (i, i + 1]: one search draws every label.
        ends, first = p.cumsum(), rows * classes
        cell = (np.arange(classes) * bins + bin_of(p, bins)).ravel()
        top = first + p.argmax(1)
        top_bin, confidence = cell[top] % bins, p.ravel()[top]
        for draw in range(draws):
            drawn = np.searchsorted(ends, rows + rng.random(len(p)), side="right")
            drawn = drawn.clip(first, first + classes - 1)
            class_gaps[draw] += np.bincount(cell[drawn], minlength=mass.size)
            top_gaps[draw] += np.bincount(top_bin, (drawn == top) - confidence, bins)
    eces, sces = np.abs(top_gaps).sum(1) / size, np.abs(class_gaps).sum(1) / size / classes
    return NoiseFloor(*map(float, (eces.mean(), sces.mean(), eces.std(), sces.std())))
