"""Checks the probabilities, logits and labels that metrics are given, and converts between them.

Large inputs are read a block of rows at a time, so that memory does not grow with their size.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
BLOCK_VALUES = 2**17  # a block of this many values fits a core's cache
SMALLEST_LOG = float(np.log(np.finfo(np.float64).tiny))  # stands for the logarithm of 0


class Block(NamedTuple):
    """Some rows of probabilities in float64. Dividing ``values`` by ``sums`` normalises them."""

    values: Array
    sums: Array
    labels: Array


class TopLabel(NamedTuple):
    """Each row's confidence, and whether its most probable class is right.

    The top-label metrics accept this in place of probabilities, and then ignore the labels.
    """

    confidence: Array
    right: Array


def as_array(values: Any) -> Array:
    """Return a list, an array or a tensor on any device as a NumPy array."""
    if hasattr(values, "detach"):  # recognises a tensor without importing torch
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    return np.asarray(values)


def as_matrix(values: ArrayLike, name: str) -> Array:
    """Return the values as an array of shape (rows, classes). Error messages call them ``name``."""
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
    """Return the labels as integers, after checking that they fit the matrix's rows and classes."""
    labels = as_array(labels)
    rows, classes = matrix.shape
    if labels.shape != (rows,):
        raise ValueError(f"there are {rows} rows, but the labels have shape {labels.shape}")
    if labels.dtype.kind not in "fiub":
        raise ValueError(f"labels must be integers, not {labels.dtype}")
    bad = (labels < 0) | (labels >= classes)
    if labels.dtype.kind == "f":
        bad |= labels != np.floor(labels)
    if bad.any():
        raise ValueError(
            f"label {labels[bad][0]} in row {bad.argmax()} is out of range: "
            f"labels are integers from 0 to {classes - 1}"
        )
    return labels.astype(np.intp, copy=False)


def row_slices(matrix: Array, fewest_rows: int = 1) -> list[slice]:
    """Return slices that split a matrix into blocks of rows which fit a core's cache."""
    step = max(fewest_rows, BLOCK_VALUES // matrix.shape[1])
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


def row_max(values: Array) -> Array:
    """Return each row's maximum. Short rows are transposed, as NumPy reduces them slowly."""
    return values.max(1) if values.shape[1] > 48 else values.T.copy().max(0)


def row_sum(values: Array) -> Array:
    """Return each row's sum. For short rows, this is faster than ``values.sum(1)``."""
    return np.einsum("ij->i", values)


def blocks(probs: ArrayLike, labels: ArrayLike, fewest_rows: int = 1) -> Iterator[Block]:
    """Yield the probabilities and labels a block of rows at a time, and check each block."""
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
    """Return each row's sum, and raise an error if rounding cannot explain its distance from 1.

    ``start`` is the index of the block's first row, for the error message.
    """
    sums = values @ np.ones(values.shape[1])
    error = np.abs(sums - 1)
    bad = error > 0.01  # allows for rounding to half precision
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
    """Return whether values that were given as logits seem to be probabilities.

    They seem so if every row sums to 1 or to 100, or if there are many values and all lie between
    0 and 1.
    """
    if not logits.min() >= 0 or logits.max() == 0:
        return False
    sums = logits.sum(1, dtype=np.float64)
    totals = (1, 100) if len(logits) >= 10 else (1,)  # [[100, 0]] may well be logits
    if logits.shape[1] > 1 and any(np.allclose(sums, total, rtol=0.02) for total in totals):
        return True
    return logits.size >= 20 and bool(logits.max() <= 1.01)


def top_label(probs: ArrayLike, labels: ArrayLike) -> TopLabel:
    """Return each row's confidence, and whether its most probable class is the label."""
    if isinstance(probs, TopLabel):
        return probs
    confidence, right = [], []
    for values, sums, targets in blocks(probs, labels):
        predicted = values.argmax(1)
        confidence.append(values[np.arange(len(values)), predicted] / sums)
        right.append(predicted == targets)
    return TopLabel(np.concatenate(confidence), np.concatenate(right))


def shifted_rows(logits: Array, rows: slice) -> Array:
    """Return some rows of the logits in float64, each minus its largest entry."""
    top = row_max(logits[rows])
    if not np.isfinite(top).all():
        row = rows.start + np.isfinite(top).argmin()
        raise ValueError(f"row {row} of the logits has NaN or infinity")
    return np.subtract(logits[rows], top[:, None], dtype=np.float64)


def log_total(shifted: Array) -> Array:
    """Return ``log(sum(exp(z)))`` for each row z that `shifted_rows` gave."""
    return np.log(row_sum(np.exp(shifted)))


def log_softmax(logits: ArrayLike) -> Array:
    """Return the log-probabilities ``z_k - log(sum_j exp(z_j))`` of each row z of logits.

    Args:
        logits: the network's logits, of shape (rows, classes).

    Returns:
        A float64 array of the same shape. It stays finite where a probability would round to 0.

    Example:
        >>> from macso.metrics import log_softmax
        >>> log_softmax([[1000.0, 0.0]]).tolist()
        [[0.0, -1000.0]]
    """
    matrix = as_matrix(logits, "logits")
    result = np.empty(matrix.shape)
    for rows in row_slices(matrix):
        z = shifted_rows(matrix, rows)
        np.subtract(z, log_total(z)[:, None], out=result[rows])
    return result


def softmax(logits: ArrayLike) -> Array:
    """Return the probabilities ``exp(z_k) / sum_j exp(z_j)`` of each row z of logits.

    Args:
        logits: the network's logits, of shape (rows, classes).

    Returns:
        A float64 array of the same shape, whose rows sum to 1.

    Example:
        >>> from macso.metrics import softmax
        >>> from math import log
        >>> softmax([[log(3), 0.0]]).round(2).tolist()
        [[0.75, 0.25]]
    """
    matrix = as_matrix(logits, "logits")
    result = np.empty(matrix.shape)
    for rows in row_slices(matrix):
        p = np.exp(shifted_rows(matrix, rows), out=result[rows])
        p /= row_sum(p)[:, None]
    return result
