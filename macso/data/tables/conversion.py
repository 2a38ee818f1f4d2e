"""Turns a table's cells into stored rows, by the schema of the training file.

A stored row holds each number, NaN for a missing number, and each category's index. A date
gives several numbers. Standardising and one-hot encoding are left to each run, which knows its own
training rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from macso.data.prepared import Array
from macso.data.tables.date_parts import part_of
from macso.data.tables.dates import dates_of, read_days
from macso.data.tables.numbers import UNITS, read_numbers, readings_of
from macso.data.tables.records import is_empty
from macso.data.tables.schema import Column, DateFormat, Schema
from macso.data.tables.spelling import MISSING, match_categories
from macso.data.tables.table import Table
from macso.system.errors import UserError
from macso.system.phrases import listed

Inputs = Array | list[str]  # a table's stored rows, or the texts of its `text` column
UNSEEN = -1  # the index of a category that the training file lacks
FAR = 0.5  # a value is noted if it lies outside the training range by this share of its width


def read_later_file(path: Path, schema: Schema) -> Table:
    """Read any file other than the training file. The schema's names identify its header."""
    return Table.read(path, [*schema.input_names, schema.label])


def input_indices(table: Table, schema: Schema) -> dict[str, int | None]:
    """Return the index of each input column. Only a column without effect may be absent."""
    names = schema.input_names
    others = [name for name in (schema.label, schema.group, *schema.left_out) if name]
    # A column with the exact name of the label, the group or an unused column is never an input.
    spelt = [name for name in others if table.names.count(name) == 1 and name not in names]
    indices = dict(zip(names, table.find([*names, *spelt]), strict=False))
    optional = {column.name for column in schema.columns if column.kind == "empty"}
    if missing := [name for name in names if indices[name] is None and name not in optional]:
        raise UserError(
            f"it lacks the {'columns' if missing[1:] else 'column'} {listed(missing[:30])}. Its "
            f"columns are {', '.join(table.names[:30])}."
        )
    return indices


def convert(
    table: Table, schema: Schema, notes: list[str], numbers: dict[str, Array] | None = None
) -> Inputs:
    """Return the table's stored rows, or its texts, and add any warnings to ``notes``.

    ``numbers`` holds the numbers and dates by name, if `infer_schema` has read them already.
    """
    indices = input_indices(table, schema)
    if schema.text:
        return table.texts(table.index(schema.text))
    present = {index: c for c in schema.inputs if (index := indices[c.name]) is not None}
    if numbers is None:
        numbers = _later_numbers(table, present, schema.decimal_comma, notes)
        numbers |= _later_dates(table, present, schema, notes)
    if gaps := [name for name, values in numbers.items() if np.isnan(values).any()]:
        notes.append(f"Empty cells are filled in with a typical value in {listed(gaps[:10])}.")
    for name in gaps[:10]:
        index, missing = table.index(name), np.isnan(numbers[name])
        missing[missing] = ~is_empty(table.columns[index].filter(missing))
        if missing.any():
            notes.append(f"At {table.quote(index, missing)}, which counts as an empty cell.")
    found = numbers | {
        column.name: _category_indices(table, index, column, notes)
        for index, column in present.items()
        if column.kind == "category"
    }
    absent = np.full(len(table), np.nan)
    stored = np.empty((len(schema.columns), len(table)), np.float32)
    for place, column in enumerate(schema.columns):
        values = found.get(column.name, absent)
        stored[place] = part_of(values, column) if column.part else values
    return stored.T


def _later_dates(
    table: Table, present: dict[int, Column], schema: Schema, notes: list[str]
) -> dict[str, Array]:
    """Return a later file's columns of dates by name, as days since 1970."""
    found = {}
    for index, column in present.items():
        if column.part and column.kind == "number":
            form = schema.dates[column.name]
            found[column.name] = days = read_days(table, index, dates_of(table, index), form, notes)
            _note_far_values(table, index, column, part_of(days, column), notes, form)
    return found


def _later_numbers(
    table: Table, present: dict[int, Column], decimal_comma: bool, notes: list[str]
) -> dict[str, Array]:
    """Return a later file's numeric columns by name, and note how they differ from training."""
    columns = {index: c for index, c in present.items() if c.kind == "number" and not c.part}
    readings = {index: readings_of(table.columns[index]) for index in columns}
    numbers, _ = read_numbers(table, columns, readings, decimal_comma)
    for index, column in columns.items():
        _note_far_values(table, index, column, numbers[index], notes)
        if column.unit is None and (percent := readings[index].units == UNITS.index("%")).any():
            notes.append(
                f"At {table.quote(index, percent)}, which is divided by 100. That is right only "
                "if the training file had percentages or fractions there."
            )
    for index, column in present.items():
        if column.kind == "empty" and not set(table.cells(index).texts) <= set(MISSING):
            notes.append(f"The column {column.name} was empty in training, so it has no effect.")
    return {columns[index].name: values for index, values in numbers.items()}


def _note_far_values(
    table: Table,
    index: int,
    column: Column,
    values: Array,
    notes: list[str],
    form: DateFormat | None = None,
) -> None:
    """Note the values of a column that lie far outside its training range."""
    if column.low is None or column.high is None:
        return
    room = FAR * (column.high - column.low) + 1e-6 * abs(column.high)
    if not (far := (values < column.low - room) | (values > column.high + room)).any():
        return
    if column.low == column.high:
        notes.append(f"The column {column.name} was constant in training, so it has no effect.")
    else:
        span = form.span(column) if form else f"{column.low:g} to {column.high:g}"
        notes.append(
            f"Rows whose {column.name} lies far outside the training range of {span}, so that "
            f"their predictions cannot be trusted: {far.sum():,} ({table.quote(index, far)})."
        )


def category_numbers(texts: Sequence[str], column: Column) -> list[int]:
    """Return each text's index among the column's categories, or UNSEEN."""
    found = match_categories(texts, column.categories)
    if column.missing not in column.categories:
        return found
    missing = column.categories.index(column.missing)
    return [
        missing if number == UNSEEN and text in MISSING else number
        for text, number in zip(texts, found, strict=True)
    ]


def _category_indices(table: Table, index: int, column: Column, notes: list[str]) -> Array:
    """Return each row's category index, and note the categories that training did not see."""
    codes, texts = table.cells(index)
    numbers = category_numbers(texts, column)
    notes += merged_spellings(column.name, texts, numbers)
    found = np.array(numbers)[codes]
    if (unseen := found == UNSEEN).any():
        notes.append(
            f"Rows whose {column.name} was not seen in training, and counts as no category: "
            f"{unseen.sum():,} (such as '{texts[codes[unseen.argmax()]]}')."
        )
    return found


def merged_spellings(name: str, texts: Sequence[str], keys: Sequence[object]) -> list[str]:
    """Return a note if several of a column's distinct texts have the same key."""
    spellings = defaultdict(list)
    for text, key in zip(texts, keys, strict=True):
        if key != UNSEEN:
            spellings[key].append(f"'{text}'")
    merged = [" = ".join(found) for found in spellings.values() if len(found) > 1]
    more = f"; and {len(merged) - 10:,} more" if len(merged) > 10 else ""
    note = f"Spellings that are merged in {name}: {'; '.join(merged[:10])}{more}."
    return [note] if merged else []
