"""The noise floor: the calibration error that even a calibrated model shows on a finite sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.binned import bin_of, binned_error, class_bins
from macso.metrics.inputs import Array, as_matrix, blocks

DRAWN_AT_A_TIME = 2**16


class NoiseFloor(NamedTuple):
    """The result of `noise_floor`.

    Args:
        ece: the mean ECE over the draws of labels.
        sce: the mean SCE over the draws.
        ece_sd: the standard deviation of the ECE over the draws.
        sce_sd: the standard deviation of the SCE over the draws.

    Example:
        A single prediction of 50% is off by 0.5, whichever label is drawn:

        >>> from macso.metrics import noise_floor
        >>> noise_floor([[0.5, 0.5]])
        NoiseFloor(ece=0.5, sce=0.5, ece_sd=0.0, sce_sd=0.0)
    """

    ece: float
    sce: float
    ece_sd: float
    sce_sd: float


def _default_draws(rows: int) -> int:
    return max(10, min(200, 10_000_000 // rows))


def top_label_floor(confidence: Array, bins: int = 15, seed: int = 0) -> float:
    """Return the noise floor of the ECE, for predictions of which only the confidence is known."""
    rng, index = np.random.default_rng(seed), bin_of(confidence, bins)
    draws = (rng.random(len(index)) < confidence for _ in range(_default_draws(len(index))))
    return float(np.mean([binned_error(index, confidence, right) for right in draws]))


def _add_draws(p: Array, class_gaps: Array, top_gaps: Array, rng: np.random.Generator) -> None:
    """Draw labels for a block of rows, and add the rows to each draw's gaps in place.

    A gap is a bin's number of hits minus its sum of probabilities. ``class_gaps`` has the bins of
    the SCE, and ``top_gaps`` has the bins of the ECE. Most labels fall on the top class. So every
    row is first counted as a hit on that class, and only the misses are then corrected.
    """
    (size, classes), (draws, bins) = p.shape, top_gaps.shape
    rows, top = np.arange(size), p.argmax(1)
    confidence = p[rows, top]
    top_bin = bin_of(confidence, bins)
    top_cell = top * bins + top_bin
    class_gaps += np.bincount(top_cell, minlength=classes * bins)
    top_gaps += np.bincount(top_bin, 1 - confidence, bins)
    # In this cumulative sum, row i covers the interval (i, i + 1]. So one search draws all labels.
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
    """Return the ECE and SCE that a perfectly calibrated model would get with these predictions.

    The labels are drawn from ``probs`` themselves, many times. A measured error near this floor
    can be exit_on_user_error by the limited number of rows.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        bins: the number of bins.
        draws: how many sets of labels to draw. The default is 200 for up to 50,000 rows. For more
            rows it is smaller, but at least 10.
        seed: the seed of the draws.

    Returns:
        A `NoiseFloor` with the means and standard deviations over the draws.

    Example:
        The accuracy of 100 predictions of 80% has a standard deviation of 0.04:

        >>> from macso.metrics import noise_floor
        >>> round(noise_floor([[0.8, 0.2]] * 100).ece, 2)  # 0.04 * sqrt(2 / pi)
        0.03
    """
    matrix = as_matrix(probs, "probabilities")
    size, classes = matrix.shape
    draws = _default_draws(size) if draws is None else draws
    if draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}")
    unused_labels = np.zeros(size, np.intp)
    rng = np.random.default_rng(seed)
    mass, _ = class_bins(matrix, unused_labels, bins)
    class_gaps, top_gaps = np.tile(-mass.ravel(), (draws, 1)), np.zeros((draws, bins))
    for values, sums, _ in blocks(matrix, unused_labels):
        _add_draws(values / sums[:, None], class_gaps, top_gaps, rng)
    eces, sces = np.abs(top_gaps).sum(1) / size, np.abs(class_gaps).sum(1) / size / classes
    return NoiseFloor(*map(float, (eces.mean(), sces.mean(), eces.std(), sces.std())))
