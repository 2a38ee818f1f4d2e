"""Splits a CSV file into records and cells. Tables and files of predictions both come through here.

The parser is strict: a row with too few or too many cells, or a stray quote, is refused with its
line. What the cells mean is decided elsewhere.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from macso.data.prepared import Array
from macso.data.tables.quotes import refuse_stray_quote, refuse_swallowed_rows
from macso.system.errors import UserError

MAX_BYTES = 2**32
HEADER_WITHIN_LINES, HEADER_WITHIN_BYTES = 50, 2**22
SEPARATORS = ",;\t|"
NOT_UTF8 = "\uffff"  # replaces an invalid byte, which is refused only in a column that is used
LINE_BREAK = r"\r\n|\r|\n"


class Header(NamedTuple):
    """One way to read one of the file's first lines as its header."""

    first_line: int  # counted from 1
    last_line: int  # later than the first if a name has a line break
    separator: str
    names: list[str]


class Records(NamedTuple):
    """The rows below a header."""

    columns: list[pa.ChunkedArray]  # every cell is text
    lines: Array  # the line on which each row starts
    positions: Array  # each row's index among all rows, the empty ones included
    notes: list[str]


def read_text(path: Path) -> bytes:
    """Return the file's content as valid UTF-8, decompressed if its suffix asks for that."""
    content = io.BytesIO()
    with pa.input_stream(path) as stream:
        while content.tell() <= MAX_BYTES and (chunk := stream.read(2**24)):
            if not content.tell() and b"\0" in chunk[: 2**16]:
                raise UserError("this is not UTF-8 text. Save it as CSV (UTF-8).")
            content.write(chunk)
    if content.tell() > MAX_BYTES:
        raise UserError(f"it has more than {MAX_BYTES:,} bytes, which is the limit")
    text = content.getvalue()
    if re.match(rb"[^\n]*\r\r\n", text):  # as Python's csv module may write it on Windows
        text = text.replace(b"\r\r\n", b"\r\n")
    if text.isascii():
        return text
    return re.sub("[\udc80-\udcff]", NOT_UTF8, text.decode("utf-8-sig", "surrogateescape")).encode()


def count_line_breaks(text: bytes) -> int:
    """Return the number of line breaks, whether they are LF, CR LF or CR."""
    # NumPy counts faster than `bytes.count` does.
    feeds = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return feeds + (text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0)


def possible_headers(text: bytes, separators: str = SEPARATORS) -> Iterator[Header]:
    """Yield every way to read one of the first lines as the header. A title may come first."""
    lines = _first_lines(text, 2 * HEADER_WITHIN_LINES)
    for start in range(min(len(lines), HEADER_WITHIN_LINES)):
        found = []
        for separator in separators:
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # a cell that is too long to be a name
                names = [cell.strip() for cell in next(reader)]
                found.append(Header(start + 1, start + reader.line_num, separator, names))
        yield from sorted(found, key=lambda header: -len(header.names))


def _first_lines(text: bytes, count: int) -> list[str]:
    start = io.StringIO(text[:HEADER_WITHIN_BYTES].decode(errors="replace"), newline="")
    return list(islice(start, count))


def read_records(text: bytes, header: Header) -> Records:
    """Return the rows below the header, with a column for each of its names."""
    breaks = re.finditer(LINE_BREAK.encode(), text)
    end_of_header = next(islice(breaks, header.last_line - 1, None), None)
    body = text[end_of_header.end() :] if end_of_header else b""
    body = _without_spaces_before_quotes(body, header.separator)
    if not body or body.isspace():
        raise UserError("there are no rows below the header")
    first_line, width = header.last_line + 1, _row_width(body, header)
    refuse_stray_quote(body, header.separator, first_line)
    columns, positions = _parse(body, header, width)
    lines, notes = first_line + positions, []
    if b'"' in body and count_line_breaks(body.rstrip(b"\r\n")) >= len(positions):
        extra = sum(pc.count_substring_regex(cells, LINE_BREAK).to_numpy() for cells in columns)
        lines += np.cumsum(extra) - extra
        if len(long_rows := np.flatnonzero(extra)):
            refuse_swallowed_rows(columns, long_rows, lines, header.separator)
            count = f"{len(long_rows):,} (such as line {lines[long_rows[0]]})"
            notes.append(f"Rows with a line break inside a quoted cell: {count}.")
    if width > len(header.names) and not (unused := is_empty(columns.pop())).all():
        raise _wrong_length(lines[unused.argmin()], width, header)
    columns += [pa.chunked_array([pa.repeat("", len(lines))])] * (len(header.names) - len(columns))
    if titles := [line for line in _first_lines(text, header.first_line - 1) if line.strip()]:
        notes.append(f"Lines above the header, which are not read: {len(titles)}.")
    return without_empty_rows(Records(columns, lines, positions, notes))


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_empty(cells: pa.ChunkedArray) -> Array:
    """Return a mask of the cells that are null, NaN or only white space."""
    if is_text(cells):
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(cells.fill_null("")), ""))
    return np.asarray(pc.is_null(cells, nan_is_null=True))


def without_empty_rows(records: Records) -> Records:
    """Return the records without the rows in which every cell is empty."""
    columns, lines, positions, notes = records
    empty = np.flatnonzero(is_empty(columns[0]))
    for cells in columns[1:]:
        empty = empty[is_empty(cells.take(empty))] if len(empty) else empty
    if len(empty) == len(lines):
        raise UserError("there are no rows below the header")
    if not len(empty):
        return records
    kept = np.ones(len(lines), bool)
    kept[empty] = False
    return Records([cells.filter(kept) for cells in columns], lines[kept], positions[kept], notes)


def _without_spaces_before_quotes(body: bytes, separator: str) -> bytes:
    """Return the body without spaces before quoted cells.

    People type `a, "b, c"`, but the parser recognises a quote only as a cell's first character.
    """
    if separator == " " or not re.search(rf'[{separator}\n] +"'.encode(), body[: 2**20]):
        return body
    quoted_cell = rf'(?<![^{separator}\r\n]) *("(?:[^"]++|"")*+")'
    return re.sub(quoted_cell.encode(), rb"\1", body)


def _row_width(body: bytes, header: Header) -> int:
    """Return the number of cells in a row. Either the header or the rows may end in a separator."""
    width = len(header.names)
    with suppress(csv.Error):
        rows = csv.reader(_first_lines(body, HEADER_WITHIN_LINES), delimiter=header.separator)
        first = next((row for row in rows if "".join(row).strip()), header.names)
        if len(first) == width + 1 and not first[-1].strip():
            return width + 1
        if not any(header.names[len(first) :]):
            return min(width, len(first))
    return width


def _parse(body: bytes, header: Header, width: int) -> tuple[list[pa.ChunkedArray], Array]:
    """Return the columns, and each row's index among the records."""
    skipped, refused = [], []

    def on_other_length(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(header.separator, "").strip():
            refused.append(row)
            return "error"
        skipped.append(row.number - 1)  # an empty row may have any length
        return "skip"

    names = list(map(str, range(width)))
    as_text = dict.fromkeys(names, pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # Only with one thread does the parser know a row's number.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=b'"' in body,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_length,
            ),
            pyarrow.csv.ConvertOptions(column_types=as_text, check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not refused:
            raise UserError(f"it cannot be read as CSV ({error})") from None
        row = re.escape(refused[0].text.encode())
        found = re.search(rb"(?<![^\r\n])" + row + rb"(?![^\r\n])", body)
        above = count_line_breaks(body[: found.start()]) if found else refused[0].number - 1
        cells = refused[0].actual_columns
        raise _wrong_length(header.last_line + 1 + above, cells, header, width) from None
    return table.columns, np.delete(np.arange(len(table) + len(skipped)), skipped)


def _wrong_length(line: int, cells: int, header: Header, width: int | None = None) -> UserError:
    """Return the error for a row with the wrong number of cells, with its likely remedy."""
    expected = len(header.names)
    if cells == expected:
        return UserError(f"line {line} has {cells} cells, but the rows above it have {width}")
    if cells < expected:
        return UserError(
            f"line {line} has fewer values than the header: {cells}, not {expected}. Keep the "
            "separator of an empty cell."
        )
    advice = "Put a cell that holds the separator in quotes."
    if header.separator == " ":
        advice = (
            "Each single space separates two cells, so columns that are aligned by several spaces "
            "cannot be read. Save the file with commas or tabs between its cells."
        )
    if header.separator == ",":
        advice += " If the decimal mark is a comma, separate the columns by semicolons."
    if cells == expected + 1 and line == header.last_line + 1:
        advice += " If the rows start with R's row names, write the file with row.names = FALSE."
    return UserError(
        f"line {line} has more values than the header: {cells}, not {expected}. {advice}"
    )
