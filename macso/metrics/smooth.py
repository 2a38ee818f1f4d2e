"""Smooth ECE (Błasiok and Nakkiran, 2024)."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import top_label

CELLS = 4096


def smooth_ece(probs: ArrayLike, labels: ArrayLike) -> float:
    """The integral of the absolute top-label residual, smoothed by a Gaussian reflected at 0 and 1.

    The bandwidth is the one that equals the result, so there is nothing to choose.
    """
    confidence, right = top_label(probs, labels)
    cell = np.minimum((confidence * CELLS).astype(np.intp), CELLS - 1)
    residual = np.bincount(cell, right - confidence, CELLS) / len(cell)
    # Reflection at both ends is a circular convolution of the signal followed by its mirror image.
    spectrum = np.fft.rfft(np.concatenate([residual, residual[::-1]]))
    frequency = np.pi * np.arange(CELLS + 1)

    def error(bandwidth: float) -> float:
        smoothed = np.fft.irfft(spectrum * np.exp(-0.5 * (frequency * bandwidth) ** 2))
        return float(np.abs(smoothed[:CELLS]).sum())

    low, high = 0.0, 1.0
    for _ in range(24):  # the error falls as the bandwidth grows, so they cross once
        middle = (low + high) / 2
        low, high = (middle, high) if error(middle) > middle else (low, middle)
    return error(high)
