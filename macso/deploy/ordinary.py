"""Converts a few rows of a DataFrame quickly, by passing over the columns that need no reading.

Reading a column costs about as much for one row as for a thousand. But an ordinary cell, which is
a number inside the training range or a category in its training spelling, causes no note and no
error. Only the columns that have other cells go through `convert`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from macso.data.prepared import Array
from macso.data.tables.conversion import category_numbers, convert, input_indices
from macso.data.tables.schema import Column, Schema
from macso.data.tables.table import Table

FEW_ROWS = 200  # with more rows, `convert` is the quicker


class FewRows:
    """Gives the same stored rows, notes and errors as `convert` does for a schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._spellings = [_spellings(column) for column in schema.columns]
        # The names of the last frame's columns, and the index there of each input.
        self._matched: tuple[list[str], dict[str, int | None]] | None = None

    def convert(self, frame: pd.DataFrame, notes: list[str]) -> Array:
        """Return the stored rows of a frame that is not empty, and add any notes to ``notes``."""
        indices, cells = self._indices(frame), frame.to_numpy(object).T.tolist()
        columns, others = self.schema.columns, []
        rows = np.full((len(frame), len(columns)), np.nan, np.float32)
        for place, (column, spellings) in enumerate(zip(columns, self._spellings, strict=True)):
            index = indices[column.name]
            values = None if index is None else _ordinary(cells[index], column, spellings)
            if values is None:
                others.append(place)
            else:
                rows[:, place] = values
        rest = replace(self.schema, columns=[columns[place] for place in others])
        if present := [index for name in rest.input_names if (index := indices[name]) is not None]:
            rows[:, others] = convert(Table.from_memory(frame.take(present, 1)), rest, notes)
        return rows

    def _indices(self, frame: pd.DataFrame) -> dict[str, int | None]:
        """Return the index of each input column. A service sends the same columns every time."""
        names, matched = list(map(str, frame.columns.tolist())), self._matched
        if matched is None or matched[0] != names:
            matched = self._matched = names, input_indices(Table.from_memory(frame), self.schema)
        return matched[1]


def _spellings(column: Column) -> dict[str, int]:
    """Return the index of each category, by its spelling in the training file."""
    numbers = category_numbers(column.categories, column)
    return {name: n for n, name in enumerate(column.categories) if numbers[n] == n}


def _ordinary(cells: list[Any], column: Column, spellings: dict[str, int]) -> list[Any] | None:
    """Return a column's stored values if all its cells are ordinary, and otherwise None."""
    if column.kind == "category":
        codes = [spellings.get(str(x)) if type(x) in (str, int, bool) else None for x in cells]
        return None if None in codes else codes
    low, high = column.low, column.high
    is_plain = column.kind == "number" and column.unit != "%" and not column.part
    if not is_plain or low is None or high is None:
        return None
    return cells if all(type(x) in (float, int) and low <= x <= high for x in cells) else None
