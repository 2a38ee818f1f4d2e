"""Smooth ECE (Błasiok and Nakkiran, 2024)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array, top_label

CELLS = 4096


def smooth_ece(probs: ArrayLike, labels: ArrayLike) -> float:
    """The integral of the absolute top-label residual, smoothed by a Gaussian reflected at 0 and 1.

    The bandwidth is the one that equals the result, so there is nothing to choose.
    """
    confidence, right = top_label(probs, labels)
    residual = np.bincount(cell_of(confidence, CELLS), right - confidence, CELLS) / len(right)
    spectrum = spectrum_of(residual)
    return float(error(spectrum, fixed_point(spectrum)))


def cell_of(confidence: Array, cells: int) -> Array:
    return np.minimum((confidence * cells).astype(np.intp), cells - 1)


def spectrum_of(residual: Array) -> Array:
    """Reflection at both ends is a circular convolution of the signal and its mirror image."""
    return np.fft.rfft(np.concatenate([residual, residual[..., ::-1]], -1))


def error(spectrum: Array, bandwidth: float) -> Any:
    cells = spectrum.shape[-1] - 1
    # Beyond this frequency the kernel is below 1e-17.
    kept = min(cells + 1, int(9 / (np.pi * bandwidth)) + 2)
    kernel = np.exp(-0.5 * (np.pi * np.arange(kept) * bandwidth) ** 2)
    return np.abs(np.fft.irfft(spectrum[..., :kept] * kernel, 2 * cells)[..., :cells]).sum(-1)


def fixed_point(spectrum: Array) -> float:
    """The error falls as the bandwidth grows, so each bandwidth and its error enclose the point."""
    low, high, last, bandwidth = 0.0, 1.0, (0.0, 0.0), 0.05
    while high - low > 1e-7:
        found = float(error(spectrum, bandwidth))
        excess = found - bandwidth
        if excess > 0:
            low, high = bandwidth, min(high, found)
        else:
            low, high = max(low, found), bandwidth
        secant = bandwidth - excess * (bandwidth - last[0]) / ((excess - last[1]) or 1)
        last = bandwidth, excess
        bandwidth = secant if low < secant < high else (low + high) / 2
    return high
