"""Reads the `time` column, in whose order a table is split."""

import numpy as np

from macso.data.prepared import Array
from macso.data.tables.dates import MICROSECONDS, dates_of, read_days
from macso.data.tables.numbers import read_numbers, readings_of
from macso.data.tables.schema import Column, Schema
from macso.data.tables.table import Table
from macso.system.errors import UserError


def times_in(table: Table, schema: Schema, numbers: dict[str, Array]) -> Array:
    """Return each row's time, as a NumPy date or as a number of 64 bits.

    ``numbers`` holds the columns that have been read already, by name.
    """
    assert schema.time
    index, form = table.index(schema.time), schema.dates.get(schema.time)
    if form and not form.has_day:
        raise UserError(f"{schema.time} holds times of day without dates, so it cannot be `time`")
    if schema.time in numbers:
        times = numbers[schema.time]
    elif form:
        times = read_days(table, index, dates_of(table, index), form, [])
    else:
        times = _as_numbers(table, index, schema)
    if (missing := np.isnan(times)).any():
        raise UserError(
            f"{table.where(missing)}: {schema.time} is missing, so the row has no place in time. "
            f"Fill it in, or leave out the rows without a time ({missing.sum():,})."
        )
    return np.rint(times * MICROSECONDS).astype("datetime64[us]") if form else times


def _as_numbers(table: Table, index: int, schema: Schema) -> Array:
    found = readings_of(table.columns[index])
    if found.words.any():
        raise UserError(
            f"{table.quote(index, found.words)}, but the `time` column must hold either dates, "
            "such as 2020-12-31, or numbers"
        )
    column = Column(table.names[index], "number", unit=None)
    return read_numbers(table, {index: column}, {index: found}, schema.decimal_comma)[0][index]
