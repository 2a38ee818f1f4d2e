"""Finds columns that would inflate a model's scores: ids, and columns that reveal the label."""

import re

import numpy as np
import pandas as pd

from macso.data.prepared import Array

FEWEST_ROWS = 20  # a smaller table says too little about its columns
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|index|unnamed: \d+)$)|[a-z]I[dD]$|^__index_level")
BINS, SAMPLED_ROWS = 200, 50_000


def has_an_ids_name(name: str) -> bool:
    return bool(ID_NAME.search(name))


def numbers_are_ids(name: str, values: Array) -> bool:
    """Return whether a column of numbers looks like ids.

    Ids are whole numbers that nearly all differ. They are also nearly consecutive, or the column
    has a name such as `id`.
    """
    rows = len(values)
    span = float(values.max()) - float(values.min()) + 1
    if rows < FEWEST_ROWS or not 0.9 * rows <= span < np.inf:
        return False
    if not (has_an_ids_name(name) or span < 1.1 * rows + 1):
        return False
    return bool((values % 1 == 0).all()) and len(pd.unique(values)) >= 0.9 * rows


def texts_are_ids(distinct: int, rows: int) -> bool:
    """Return whether a column of texts has so many distinct values that they look like ids."""
    return rows >= FEWEST_ROWS and distinct > rows / 2


def gives_away(values: Array, is_category: bool, labels: Array) -> bool:
    """Return whether a column by itself predicts the labels almost perfectly.

    It must avoid 95% of the errors that come from always predicting the most common class. Numbers
    are first put into bins of equal size.
    """
    if len(labels) > SAMPLED_ROWS:
        sample = np.random.RandomState(0).randint(len(labels), size=SAMPLED_ROWS)
        values, labels = values[sample], labels[sample]
    rows, bins = len(labels), min(BINS, len(labels) // 10)
    groups, distinct = pd.factorize(values, use_na_sentinel=False)
    if len(distinct) > rows // 5 and is_category:
        return False
    if len(distinct) > bins and not is_category:
        if rows < FEWEST_ROWS:
            return False
        edges = np.sort(values)[rows * np.arange(1, bins) // bins]
        groups = np.searchsorted(edges, values, "right")
    classes = labels.max() + 1
    counts = np.bincount(groups * classes + labels, minlength=(groups.max() + 1) * classes)
    errors = rows - counts.reshape(-1, classes).max(1).sum()
    return bool(errors < 0.05 * (rows - np.bincount(labels).max()))
