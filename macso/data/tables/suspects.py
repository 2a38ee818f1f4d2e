"""Columns that would flatter a model: ids, and those that give the label away."""

import re

import numpy as np
import pandas as pd

from macso.data.prepared import Array

FEWEST_ROWS = 20  # to judge by
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|index|unnamed: \d+)$)|[a-z]I[dD]$|^__index_level")
BINS = 200


def has_an_ids_name(name: str) -> bool:
    return bool(ID_NAME.search(name))


def numbers_are_ids(name: str, values: Array) -> bool:
    """Whole, all different, and either named so or nearly consecutive."""
    rows = len(values)
    if rows < FEWEST_ROWS or not (values % 1 == 0).all() or len(pd.unique(values)) < 0.9 * rows:
        return False
    return has_an_ids_name(name) or bool(np.ptp(values) < 1.1 * rows)


def texts_are_ids(distinct: int, rows: int) -> bool:
    return rows >= FEWEST_ROWS and distinct > rows / 2


def gives_away(values: Array, is_category: bool, labels: Array) -> bool:
    """Whether the column alone removes 95% of the errors of always naming the commonest class."""
    rows, bins = len(labels), min(BINS, len(labels) // 10)
    groups, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) > rows // 5 and is_category:
        return False
    if len(distinct) > bins and not is_category:
        if rows < FEWEST_ROWS:
            return False
        groups = np.searchsorted(
            np.sort(values)[rows * np.arange(1, bins) // bins], values, "right"
        )
    classes = labels.max() + 1
    counts = np.bincount(groups * classes + labels, minlength=(groups.max() + 1) * classes)
    errors = rows - counts.reshape(-1, classes).max(1).sum()
    return bool(errors < 0.05 * (rows - np.bincount(labels).max()))
