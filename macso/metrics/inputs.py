"""Checked predictions, read a block at a time so that memory does not grow with the input."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
BLOCK_VALUES = 2**17  # fits a core's cache
SMALLEST_LOG = float(np.log(np.finfo(np.float64).tiny))  # what a probability of 0 counts as


class Block(NamedTuple):
    """Some rows in float64. Their probabilities are ``values / sums[:, None]``."""

    values: Array
    sums: Array
    labels: Array


class TopLabel(NamedTuple):
    """Predictions known only by each row's confidence, and whether it is right.

    The top-label metrics take this in place of probabilities, and then need no labels.
    """

    confidence: Array
    right: Array


def as_array(values: Any) -> Array:
    if hasattr(values, "detach"):  # a tensor, told without importing torch
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    return np.asarray(values)


def as_matrix(values: ArrayLike, name: str) -> Array:
    matrix = as_array(values)
    if matrix.size == 0:
        raise ValueError(f"{name} are empty")
    if matrix.ndim != 2 or matrix.shape[1] < 2 or matrix.dtype.kind not in "fiub":
        raise ValueError(
            f"{name} must be numbers with a row per sample and a column for each of two or more "
            f"classes, not {matrix.dtype} of shape {matrix.shape}"
        )
    return matrix


def as_labels(labels: ArrayLike, matrix: Array) -> Array:
    found = as_array(labels)
    rows, classes = matrix.shape
    if found.shape != (rows,):
        raise ValueError(f"there are {rows} rows, but the labels have shape {found.shape}")
    if found.dtype.kind not in "fiub":
        raise ValueError(f"labels must be integers, not {found.dtype}")
    bad = (found < 0) | (found >= classes)
    if found.dtype.kind == "f":
        bad |= found != np.floor(found)
    if bad.any():
        raise ValueError(
            f"label {found[bad][0]} in row {bad.argmax()} is out of range: "
            f"labels are integers from 0 to {classes - 1}"
        )
    return found.astype(np.intp, copy=False)


def row_slices(matrix: Array, fewest_rows: int = 1) -> list[slice]:
    step = max(fewest_rows, BLOCK_VALUES // matrix.shape[1])
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


def row_max(values: Array) -> Array:
    """NumPy reduces a short last axis slowly."""
    return values.max(1) if values.shape[1] > 48 else values.T.copy().max(0)


def row_sum(values: Array) -> Array:
    return np.einsum("ij->i", values)


def blocks(probs: ArrayLike, labels: ArrayLike, fewest_rows: int = 1) -> Iterator[Block]:
    matrix = as_matrix(probs, "probabilities")
    targets = as_labels(labels, matrix)
    for rows in row_slices(matrix, fewest_rows):
        part, start = matrix[rows], rows.start
        lowest = part.min()
        if not lowest >= 0:
            row = start + (~(part >= 0)).any(1).argmax()
            cause = "NaN" if np.isnan(matrix[row]).any() else "a negative value; are they logits?"
            raise ValueError(f"row {row} of the probabilities has {cause}")
        values = part.astype(np.float64, copy=False)
        yield Block(values, _row_sums(values, start), targets[rows])


def _row_sums(values: Array, start: int) -> Array:
    sums = values @ np.ones(values.shape[1])
    error = np.abs(sums - 1)
    bad = error > 0.01  # covers half precision
    for decimals in (2, 3, 4):  # a printed row may be off by half a last digit per class
        if bad.any():
            printed = np.abs(values - values.round(decimals)).max(1) < 1e-7
            bad &= ~(printed & (error <= min(values.shape[1] / 2 / 10**decimals, 0.09) + 1e-7))
    if bad.any():
        row = bad.argmax()
        raise ValueError(f"row {start + row} of the probabilities sums to {sums[row]:.6g}, not 1")
    # Dividing by 0.9999999999999999 would push a value that lies on a bin's edge over it.
    return np.where(error < 1e-12, 1.0, sums)


def look_like_probabilities(logits: Array) -> bool:
    """Whether every row sums to 1 or 100, or many values all lie from 0 to 1. Logits do neither."""
    if not logits.min() >= 0 or logits.max() == 0:
        return False
    sums = logits.sum(1, dtype=np.float64)
    totals = (1, 100) if len(logits) >= 10 else (1,)  # [[100, 0]] may well be logits
    if logits.shape[1] > 1 and any(np.allclose(sums, total, rtol=0.02) for total in totals):
        return True
    return logits.size >= 20 and bool(logits.max() <= 1.01)


def top_label(probs: ArrayLike, labels: ArrayLike) -> TopLabel:
    if isinstance(probs, TopLabel):
        return probs
    confidence, right = [], []
    for values, sums, targets in blocks(probs, labels):
        predicted = values.argmax(1)
        confidence.append(values[np.arange(len(values)), predicted] / sums)
        right.append(predicted == targets)
    return TopLabel(np.concatenate(confidence), np.concatenate(right))


def shifted_rows(logits: Array, rows: slice) -> Array:
    """Less each row's largest, in float64."""
    top = row_max(logits[rows])
    if not np.isfinite(top).all():
        row = rows.start + np.isfinite(top).argmin()
        raise ValueError(f"row {row} of the logits has NaN or infinity")
    return np.subtract(logits[rows], top[:, None], dtype=np.float64)


def log_total(shifted: Array) -> Array:
    return np.log(row_sum(np.exp(shifted)))


def log_softmax(logits: ArrayLike) -> Array:
    """Log-probabilities in float64."""
    matrix = as_matrix(logits, "logits")
    found = np.empty(matrix.shape)
    for rows in row_slices(matrix):
        z = shifted_rows(matrix, rows)
        np.subtract(z, log_total(z)[:, None], out=found[rows])
    return found


def softmax(logits: ArrayLike) -> Array:
    """Probabilities in float64."""
    matrix = as_matrix(logits, "logits")
    found = np.empty(matrix.shape)
    for rows in row_slices(matrix):
        p = np.exp(shifted_rows(matrix, rows), out=found[rows])
        p /= row_sum(p)[:, None]
    return found
