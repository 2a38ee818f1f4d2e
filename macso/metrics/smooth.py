"""Smooth ECE (Błasiok and Nakkiran, 2024), computed on a fine grid by the Fourier transform."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, top_label

CELLS = 4096


def smooth_ece(probs: ArrayLike, labels: ArrayLike) -> float:
    """Return the top-label smooth ECE, which needs no bins (Błasiok and Nakkiran, 2024).

    Row i has the confidence c_i, and r_i is 1 if it is right and 0 otherwise. The result is the
    integral of ``|mean_i K(t, c_i) (r_i - c_i)|`` over t from 0 to 1. K is a Gaussian kernel that
    is reflected at 0 and 1. Its bandwidth is set to equal the result, so there is nothing to tune.

    Args:
        probs: the predicted probabilities, of shape (rows, classes).
        labels: each row's class, as an integer from 0.

    Returns:
        The error, from 0 to 1. Lower is better.

    Example:
        >>> from macso.metrics import smooth_ece
        >>> round(smooth_ece([[0.75, 0.25]] * 4, [0, 0, 1, 1]), 4)  # 75% confident, but 50% right
        0.25
    """
    confidence, right = top_label(probs, labels)
    residual = np.bincount(cell_of(confidence, CELLS), right - confidence, CELLS) / len(right)
    spectrum = spectrum_of(residual)
    return float(error(spectrum, fixed_point(spectrum)))


def cell_of(confidence: Array, cells: int) -> Array:
    """Return the cell of each confidence, on a grid of equal cells from 0 to 1."""
    return np.minimum((confidence * cells).astype(np.intp), cells - 1)


def spectrum_of(residual: Array) -> Array:
    """Return the Fourier transform of the residuals, followed by their mirror image.

    A circular convolution of that signal equals smoothing with reflection at both ends.
    """
    return np.fft.rfft(np.concatenate([residual, residual[..., ::-1]], -1))


def error(spectrum: Array, bandwidth: float) -> Array:
    """Return the integral of the absolute residual, after smoothing with the given bandwidth."""
    cells = spectrum.shape[-1] - 1
    # Beyond this frequency the kernel is below 1e-17.
    kept = min(cells + 1, int(9 / (np.pi * bandwidth)) + 2)
    kernel = np.exp(-0.5 * (np.pi * np.arange(kept) * bandwidth) ** 2)
    return np.abs(np.fft.irfft(spectrum[..., :kept] * kernel, 2 * cells)[..., :cells]).sum(-1)


def fixed_point(spectrum: Array) -> float:
    """Return the bandwidth that equals its own `error`, by the secant method with bisection.

    The error falls as the bandwidth grows, so the answer lies between any bandwidth and its error.
    """
    low, high, bandwidth = 0.0, 1.0, 0.05
    last_bandwidth = last_excess = 0.0
    while high - low > 1e-7:
        value = float(error(spectrum, bandwidth))
        excess = value - bandwidth
        if excess > 0:
            low, high = bandwidth, min(high, value)
        else:
            low, high = max(low, value), bandwidth
        secant = bandwidth - excess * (bandwidth - last_bandwidth) / ((excess - last_excess) or 1)
        last_bandwidth, last_excess = bandwidth, excess
        bandwidth = secant if low < secant < high else (low + high) / 2
    return high
