"""Lays out conformal sets as columns of the file that `macso predict` writes."""

import json

import numpy as np

from macso.metrics.inputs import Array


def set_column_names(classes: list[str]) -> list[str]:
    return ["set", "set_size", *(f"in_set_{name}" for name in classes)]


def set_columns(sets: Array, filled: Array, classes: list[str]) -> dict[str, Array]:
    """Return each set as a JSON list, its size, and a 0 or 1 for each class.

    Rows that are not ``filled`` get empty cells.
    """
    names, packed = np.array(classes, object), np.packbits(sets, axis=1)
    keys = np.ascontiguousarray(packed).view(f"S{packed.shape[1]}").ravel()
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    lists = [json.dumps(names[sets[row]].tolist(), ensure_ascii=False) for row in first]
    texts = np.array(lists, object)[codes]
    texts[~filled] = None
    numbers = [sets.sum(1), *sets.view(np.uint8).T]
    values = [texts, *(np.ma.masked_array(column, ~filled) for column in numbers)]
    return dict(zip(set_column_names(classes), values, strict=True))
