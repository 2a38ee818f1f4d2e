"""Finds the conformity from which a class is in the set, given that of some true classes."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from numbers import Real

import numpy as np

from macso.metrics.inputs import Array


def as_fraction(coverage: float) -> Fraction:
    """Return the decimal that a coverage stands for. In floats, a rank may be one too high."""
    if isinstance(coverage, Real) and 0 < round(float(coverage), 12) < 1:
        return Fraction(f"{float(coverage):.12f}")
    raise ValueError(f"coverage must be above 0 and below 1, such as 0.9 for 90%, not {coverage!r}")


def fewest_rows(coverage: float) -> int:
    """Return the number of rows, or of groups, below which every set is full."""
    share = as_fraction(coverage)
    return math.ceil(share / (1 - share))


def count_of(rows: int, groups: Array | None) -> int:
    """Return the number of independent draws: of the groups if there are any, else of the rows."""
    return rows if groups is None else len(np.unique(groups))


def group_sizes(groups: Array) -> Array:
    """Return the size of each row's group."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[codes]


@lru_cache(maxsize=4096)
def _weight_needed(count: int, coverage: float) -> Fraction:
    return (count + 1) * as_fraction(coverage)


def cutoff(conformity: Array, coverage: float, groups: Array | None = None) -> float:
    """Return the highest conformity that a weight of ``(n + 1) * coverage`` reaches, or -inf.

    Each of n rows weighs 1. With ``groups``, each of n groups weighs 1, which its rows share.
    """
    count = count_of(len(conformity), groups)
    needed = _weight_needed(count, coverage)
    if (rank := math.ceil(needed)) > count:
        return -math.inf
    if groups is None:
        return float(np.sort(conformity)[-rank])
    falling = np.argsort(-conformity)
    sizes, kinds = np.unique(group_sizes(groups)[falling], return_inverse=True)

    def weight_up_to(place: int) -> Fraction:
        rows = np.bincount(kinds[: place + 1], minlength=len(sizes))
        return sum(map(Fraction, rows.tolist(), sizes.tolist()), Fraction())

    return float(conformity[falling[bisect_left(range(len(falling)), needed, key=weight_up_to)]])


def class_cutoffs(
    conformity: Array, labels: Array, classes: int, coverage: float, groups: Array | None = None
) -> list[float]:
    """Return each class's `cutoff`, which is set by the rows of that class alone."""
    order, ends = np.argsort(labels), np.bincount(labels, minlength=classes).cumsum().tolist()
    members = (order[start:end] for start, end in pairwise([0, *ends]))
    return [cutoff(conformity[x], coverage, None if groups is None else groups[x]) for x in members]
