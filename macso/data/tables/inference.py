"""Infers a table's schema from its training file. Nothing is inferred from any other file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from macso.data.formats import Columns
from macso.data.precision import require_float32
from macso.data.prepared import Array
from macso.data.tables import leakage
from macso.data.tables.date_parts import date_columns, part_of
from macso.data.tables.dates import Dates, as_dates, infer_formats, read_days
from macso.data.tables.numbers import (
    Readings,
    plain_numbers,
    read_numbers,
    readings_of,
    readings_of_texts,
    refuse_points_for_thousands,
    usual_unit,
)
from macso.data.tables.records import is_text
from macso.data.tables.schema import Column, LabelType, Schema
from macso.data.tables.spelling import MISSING, category_key, folded, loose_key
from macso.data.tables.table import Table
from macso.data.tables.times import times_in
from macso.system.errors import UserError
from macso.system.phrases import listed

USUAL_LABELS = ("label", "target", "class", "y")
MAX_CATEGORIES, MAX_IN_ALL = 1000, 20_000
FEW_NUMBERS = 10  # a column with at most this many distinct numbers may be a rating scale
SAMPLED_ROWS = 1000
EARLY = 0.7  # with a `time`, about this share of the rows will be training rows
AN_ID = "nearly every row has its own value, as with an id"


def read_training_file(path: Path, asked: Columns) -> Table:
    """Read the file, and make sure that what serves as its header is one."""
    labels = [asked.label] if asked.label else USUAL_LABELS
    wanted = [*labels, *filter(None, (asked.text, asked.group, asked.time, *asked.categories))]
    table = Table.read(path, wanted)
    if not table.typed and _header_is_a_row(table, wanted):
        # A cell such as Y may have matched a usual label, so that its row passed for the header.
        table = Table.read(path, [])
        if _header_is_a_row(table, wanted):
            raise UserError(
                f"the header is missing: its first line ({', '.join(table.names[:6])}) looks like "
                "a row of data. Add a first line that names the columns."
            )
    return table


def _header_is_a_row(table: Table, wanted: list[str]) -> bool:
    """Return whether the supposed header looks like a row of data.

    It does if the names resemble their columns' values, and no name is a word above numbers.
    """
    names = table.names
    if names in ([str(start + n) for n in range(len(names))] for start in (0, 1)):
        return False  # how pandas names columns by default
    as_numbers, alike = readings_of_texts(names), []
    has_numbers = names_a_category = False
    sample = [list(map(str.strip, cells[:SAMPLED_ROWS].to_pylist())) for cells in table.columns]
    rows = [row for row in zip(*sample, strict=True) if list(row) != names]  # skip repeated headers
    for index, (name, *below) in enumerate(zip(names, *rows, strict=True)):
        readings = readings_of_texts(below)
        if as_numbers.gap[index] or readings.gap.all():
            alike.append(False)
        elif readings.words.mean() < 0.5:
            low = float(np.nanmin([*readings.values, np.inf]))
            high = float(np.nanmax([*readings.values, -np.inf]))
            if not low - 5 * (high - low) <= as_numbers.values[index] <= high + 5 * (high - low):
                return False
            alike.append(True)
            has_numbers = True
        else:
            alike.append(folded(name) in map(folded, below))
            names_a_category |= not alike[-1] and len(set(below)) <= len(below) / 2
    if names_a_category and not has_numbers:
        return False
    named = [index for index, name in enumerate(names) if folded(name) in map(folded, wanted)]
    return any(alike) and all(alike[index] for index in named)


def _label_index(table: Table, asked: Columns) -> int:
    """Return the index of the label column: as the config names it, or by a usual name."""
    if asked.label:
        return table.index(asked.label)
    found = [index for index in table.find(USUAL_LABELS) if index is not None]
    if len(found) != 1:
        names = ", ".join(table.names[:30])
        raise UserError(f"say which column is the `label`. There are {names}.")
    return found[0]


def _label_type(table: Table, index: int) -> LabelType:
    """Return the type that the labels have in a Parquet file, or that pandas gives them in CSV."""
    texts = table.cells(index).texts
    if table.typed and is_text(table.columns[index]):
        return "text"
    if all(text.lower() in ("true", "false") for text in texts):
        return "boolean"
    whole = all(re.fullmatch(r"[-+]?(0|[1-9][0-9]*)(\.0{0,2})?", text) for text in texts)
    return "integer" if whole else "text"


def infer_schema(table: Table, asked: Columns, notes: list[str]) -> tuple[Schema, dict[str, Array]]:
    """Return the schema, and the numbers and dates that were read on the way, by column name."""
    label = _label_index(table, asked)
    roles = asked.text, asked.group, asked.time
    text, group, time = (table.index(name) if name else None for name in roles)
    if time is not None and time in (label, text):
        raise UserError(f"{table.names[time]} cannot be the `time` and also the label or the text")
    left_out = {table.names[table.index(name)]: "it is listed under `drop`" for name in asked.drop}
    as_categories = set(map(table.index, asked.categories))
    others = [
        index
        for index, name in enumerate(table.names)
        if index not in (label, text, group) and name not in left_out
    ]
    if any(not table.names[index] and any(table.cells(index).texts) for index in others):
        notes.append("A column without a name is left out.")
    # Columns are sorted by name, so that their order in the file makes no difference.
    names = sorted(filter(None, (table.names[n] for n in others)), key=lambda x: (loose_key(x), x))
    schema = Schema(
        label=table.names[label],
        columns=[],
        text=None if text is None else table.names[text],
        group=None if group is None else table.names[group],
        label_type=_label_type(table, label),
        time=None if time is None else table.names[time],
    )
    indices = {
        name: index
        for name, index in zip(names, table.find(names), strict=True)
        if index is not None
    }
    may_be_dates = set()
    if text is None:
        # pandas stores an index without a name in Parquet, but it is no column of the DataFrame.
        named = {index for name, index in indices.items() if not name.startswith("__index_level")}
        may_be_dates = named - as_categories - set(table.categorical)
    dates = _date_readings(table, may_be_dates if time is None else may_be_dates | {time})
    formats = infer_formats(table, dates)
    days = {table.names[n]: read_days(table, n, dates[n], formats[n], notes) for n in dates}
    schema = replace(schema, dates={table.names[index]: formats[index] for index in dates})
    if text is not None:
        if unused := [name for name in names if name != schema.time]:
            notes.append(f"Only the text is used, and not {listed(unused)}.")
        return replace(schema, left_out=left_out | dict.fromkeys(names, "only the text is")), {}
    columns, readings, ids = {}, {}, []
    for name, index in indices.items():
        if index in may_be_dates and index in dates:
            columns[index] = Column(name, "number", part="days")
            continue
        found = None if index in as_categories else _as_numbers(table, index)
        if index not in as_categories and _is_an_id(table, index, found):
            ids.append(name)
        elif found is None:
            columns[index] = _category_column(table, index)
        else:
            columns[index] = Column(name, "number", unit=usual_unit(found))
            readings[index] = found
    _check_columns(list(columns.values()), ids)
    numbers, decimal_comma = read_numbers(table, columns, readings, decimal_comma=False)
    if not decimal_comma:
        refuse_points_for_thousands(table, numbers)
    for index, values in numbers.items():
        require_float32(values, table.names[index])
        has_commas = not readings[index].plain and _has_a_comma(table, index)
        column = replace(columns[index], thousands_comma=has_commas and not decimal_comma)
        columns[index] = with_range(column, values)
    notes += _column_notes(table, columns, ids)
    for index, found in readings.items():
        if decimal_comma and not found.plain and not found.marks and found.ambiguous.any():
            notes.append(
                f"At {table.quote(index, found.ambiguous)}, which is read as "
                f"{numbers[index][found.ambiguous][0]:g}, since other columns have decimal commas."
            )
    for index in columns.keys() - readings.keys() - as_categories - set(table.categorical):
        numeric = [text for text in columns[index].categories if text[:1].isdigit()]
        if len(numeric) > max(FEW_NUMBERS, len(columns[index].categories) / 2):
            notes.append(
                f"The column {table.names[index]} is read as categories, though most of its values "
                f"start with a digit, as '{numeric[0]}' does. If it measures something, save it "
                "as plain numbers."
            )
    inputs, left_out = list(columns.values()), left_out | dict.fromkeys(ids, AN_ID)
    values_read = {table.names[index]: values for index, values in numbers.items()}
    values_read |= {column.name: days[column.name] for column in inputs if column.part}
    schema = replace(schema, columns=inputs, decimal_comma=decimal_comma, left_out=left_out)
    return _with_date_parts(table, schema, values_read), values_read


def _date_readings(table: Table, indices: set[int]) -> dict[int, Dates]:
    """Return the readings of those columns that hold dates, by their index."""
    return {index: found for index in sorted(indices) if (found := as_dates(table, index))}


def _with_date_parts(table: Table, schema: Schema, values: dict[str, Array]) -> Schema:
    """Return the schema with all the stored columns of each column of dates.

    With a `time`, only the early rows choose them, since the late rows will not be trained on.
    """
    early = np.ones(len(table), bool)
    if schema.time and schema.dates:
        times = times_in(table, schema, values)
        early = times <= np.sort(times)[int(EARLY * len(times))]
    columns = []
    for column in schema.columns:
        if not column.part:
            columns.append(column)
            continue
        days = values[column.name]
        filled = ~np.isnan(days)
        training = days[filled & early] if (filled & early).any() else days[filled]
        parts = date_columns(column.name, training, schema.dates[column.name])
        columns += [with_range(part, part_of(days, part)) for part in parts]
    return replace(schema, columns=columns)


def _has_a_comma(table: Table, index: int) -> bool:
    """Return whether any cell of the column has a comma before three digits, as 1,200 has."""
    return bool(pc.any(pc.match_substring_regex(table.columns[index], r"\d,\d{3}\b")).as_py())


def with_range(column: Column, values: Array) -> Column:
    """Return the column with the range of its values, or as `empty` if it has no values."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return replace(column, kind="empty", low=None, high=None)
    return replace(column, low=low, high=high)


def _as_numbers(table: Table, index: int) -> Readings | None:
    """Return the column's readings, or None if it holds categories.

    A column of numbers with some words among them counts as numbers, and is then refused.
    """
    cells = table.columns[index]
    if index in table.categorical or not (is_text(cells) or plain_numbers(cells) is not None):
        return None
    found = readings_of(cells)
    if table.typed and is_text(cells) and found.plain and not found.gap.all():
        filled = found.values[~found.gap]
        are_codes = np.isfinite(filled).all() and (filled % 1 == 0).all()  # as zip codes are
        return None if are_codes else found
    if found.plain or not (words := found.words).any():
        return found
    codes, texts = table.cells(index)
    distinct_words = [texts[code] for code in np.unique(codes[words])]
    distinct_numbers = len(np.unique(codes[~words & ~found.gap]))
    if distinct_numbers > FEW_NUMBERS and words.sum() <= (~found.gap).sum() / 5:
        return found
    if distinct_numbers <= FEW_NUMBERS and all(map(_is_a_range, distinct_words)):
        return None
    return found if 4 * len(distinct_words) <= distinct_numbers else None


def _is_a_range(text: str) -> bool:
    """Return whether a text is a level of a scale, such as `5+`, `1 - 10%` or `6 or more`."""
    return bool(re.fullmatch(r"\d+%? ?(\+|or more|(-|–|to) ?\d+%?)", text))


def _category_column(table: Table, index: int) -> Column:
    """Describe a column of categories. Each keeps the spelling in which it first occurs."""
    spellings: dict[str, str] = {}
    for text in table.cells(index).texts:
        spellings.setdefault(category_key(text), text)
    categories = sorted(spellings.values(), key=lambda text: (loose_key(text), text))
    # pandas reads `None` as a missing value, so a DataFrame of this file has that in its place.
    missing = next((text for text in (*MISSING, "None") if text in categories), None)
    return Column(table.names[index], "category", categories, missing)


def _is_an_id(table: Table, index: int, found: Readings | None) -> bool:
    """Return whether a column holds ids. ``found`` is None unless the column is numeric."""
    if found is not None:
        return found.plain and leakage.numbers_are_ids(table.names[index], found.values)
    codes, texts = table.cells(index)
    filled = len(codes) - (int((codes == texts.index("")).sum()) if "" in texts else 0)
    distinct = len(texts) if len(texts) > MAX_IN_ALL else len(set(map(loose_key, texts)))
    return leakage.texts_are_ids(distinct, filled)


def _check_columns(columns: list[Column], ids: list[str]) -> None:
    """Refuse a table that has no input column, or too many categories."""
    if not columns:
        hint = f" If {ids[0]} is text, name it as `text`, with an `encoder`." if ids else ""
        raise UserError(f"no column is left to learn from.{hint}")
    most = max(columns, key=lambda column: len(column.categories))
    in_all = sum(len(column.categories) for column in columns)
    if len(most.categories) > MAX_CATEGORIES or in_all > MAX_IN_ALL:
        raise UserError(
            f"{most.name} has {len(most.categories):,} categories; the limit is "
            f"{MAX_CATEGORIES:,} for a column and {MAX_IN_ALL:,} in all. Merge the rare ones, or "
            "`drop` it."
        )


def _column_notes(table: Table, columns: dict[int, Column], ids: list[str]) -> list[str]:
    """Return notes on columns that are left out, are empty, or look like ids or codes."""
    notes = [f"Left out, since {AN_ID}: {listed(ids)}."] if ids else []
    for index, column in columns.items():
        if leakage.has_an_ids_name(column.name):
            notes.append(
                f"The column {column.name} looks like an id, but is used. See `group` and `drop`."
            )
        if column.kind == "number" and not column.part and not table.typed:
            first = table.columns[index][:SAMPLED_ROWS].to_pylist()
            if code := next((cell for cell in first if re.fullmatch(r"0\d\d+", cell)), None):
                notes.append(
                    f"The column {column.name} is read as numbers, though {code} looks like a "
                    "code. If it holds codes, list it under `categories`."
                )
    if empty := [column.name for column in columns.values() if column.kind == "empty"]:
        notes.append(f"Empty in the training file, and so without effect: {listed(empty[:10])}.")
    return notes
