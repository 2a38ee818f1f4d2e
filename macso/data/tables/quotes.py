"""Finds quotes that were meant as text, but that a CSV parser takes for the ends of a cell."""

import re
from collections import Counter
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from macso.data.prepared import Array
from macso.system.errors import UserError

ADVICE = 'To keep a quote as text, double it and put the whole cell in quotes, as in "5 ft 3""".'
CERTAIN_LINES = 3  # a cell with this many lines that look like rows is no ordinary text
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?", re.IGNORECASE)


def refuse_stray_quote(body: bytes, separator: str, first_line: int) -> None:
    """Refuse a cell that opens a quote and does not end by closing it, which pyarrow accepts."""
    if b'"' not in body:
        return
    ends = rf"{separator}\r\n"
    quoted_cell = rf'(?<![^{ends}])"(?:[^"]++|"")*+"(?= *(?:[{ends}]|\Z))'
    quote_within_a_cell = rf'(?<=[^{ends}])"'
    valid = re.match(rf'(?:[^"]++|{quoted_cell}|{quote_within_a_cell})*+'.encode(), body)
    if valid and valid.end() < len(body):
        line = first_line + len(body[: valid.end() + 1].splitlines()) - 1
        cause = "a cell starts with a quote, but does not end in one"
        raise UserError(f"line {line}: {cause}. {ADVICE}")


def refuse_swallowed_rows(
    columns: list[pa.ChunkedArray], long_rows: Array, lines: Array, separator: str
) -> None:
    """Refuse a quoted cell whose lines look like rows of the table.

    If one cell is `"lost voice` and a later one is `5 ft 3"`, the file is valid CSV, in which all
    rows between the two are a single cell. ``long_rows`` are the rows that have a line break.
    """

    @cache
    def values_of(column: int) -> set[str]:
        return {text.strip() for text in pc.unique(columns[column]).to_pylist()}

    @cache
    def has_numbers(column: int) -> bool:
        return any(_NUMBER.fullmatch(text.strip()) for text in columns[column][:100].to_pylist())

    def lines_like_rows(cell: str, column: int) -> int:
        """Return how many of the cell's lines are like rows, or 0 unless most of them are."""
        rows = _as_rows(cell, column, len(columns), separator)
        repeated = Counter(pair for row in rows if row for pair in row)
        count = 0
        for row in filter(None, rows):
            familiar = sum(
                (repeated[other, text] > 1 and text != "")
                or text in values_of(other)
                or (has_numbers(other) and bool(_NUMBER.fullmatch(text)))
                for other, text in row
            )
            count += 2 * familiar >= len(row)
        judged = sum(row != [] for row in rows)
        return count if 2 * count > judged else 0

    suspects = {}
    for column, cells in enumerate(columns):
        for row, cell in zip(long_rows, cells.take(long_rows).to_pylist(), strict=True):
            if separator in cell and (count := lines_like_rows(cell, column)):
                suspects[row] = count
    # Among many texts with line breaks, a short one may look like rows by chance.
    if 2 * len(suspects) < len(long_rows):
        suspects = {row: count for row, count in suspects.items() if count >= CERTAIN_LINES}
    if suspects:
        raise UserError(
            f"line {lines[min(suspects)]}: a quote opens a cell that runs over the following "
            f"lines, which look like rows of the table. {ADVICE} If it is one cell, save the "
            "table as Parquet."
        )


def _as_rows(
    cell: str, column: int, width: int, separator: str
) -> list[list[tuple[int, str]] | None]:
    """Split the cell's lines as if its quotes were text.

    For each line, return the other columns' indices and values, or None if it has the wrong length.
    """
    texts = re.split(r"\r\n|\r|\n", cell)
    if len(texts) == 1:
        return []
    rows: list[list[tuple[int, str]] | None] = []
    for number, text in enumerate(texts):
        start = column if number == 0 else 0
        stop = column + 1 if number == len(texts) - 1 else width
        values = [value.strip() for value in text.split(separator)]
        if not any(values):
            rows.append([])
        elif len(values) == stop - start:
            rows.append([pair for pair in enumerate(values, start) if pair[0] != column])
        else:
            rows.append(None)
    return rows
