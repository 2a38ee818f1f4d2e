"""Holds a table's cells by column, whether they come from CSV, Parquet or a DataFrame."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from macso.data.formats import PARQUET_SUFFIXES, UNREAD_TABLE_SUFFIXES
from macso.data.prepared import Array
from macso.data.tables import records
from macso.data.tables.records import Header, Records
from macso.data.tables.spelling import match_names
from macso.system.errors import UserError, unknown

MAX_ROWS, MAX_COLUMNS = 10_000_000, 2000


class Cells(NamedTuple):
    """A column as text. An empty cell is ""."""

    codes: Array  # each row's index into `texts`
    texts: list[str]  # the distinct cells, in the order in which they first occur


@dataclass
class Table:
    """The rows of a table that are not empty.

    Attributes:
        names: the columns' names, as they are written.
        lines: the line of a CSV file on which each row starts, or else its number from 1.
        positions: each row's index among all rows, the empty ones included.
        typed: whether the columns have types of their own, which those of a CSV file do not.
        categorical: the indices of the columns whose type says that they hold categories.
    """

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: Array
    positions: Array
    notes: list[str]
    typed: bool = False
    categorical: Collection[int] = ()
    _cells: dict[int, Cells] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, wanted: Sequence[str]) -> Self:
        """Read a file. Its header is the first line that has the most of the ``wanted`` names."""
        suffix = path.suffix.lower()
        if suffix in UNREAD_TABLE_SUFFIXES:
            raise UserError(f"macso does not read {suffix} tables. Save it as CSV or Parquet.")
        if (size := path.stat().st_size) > records.MAX_BYTES:
            raise UserError(f"it has {size:,} bytes; the limit is {records.MAX_BYTES:,}")
        if suffix in PARQUET_SUFFIXES:
            return cls._from_parquet(path)
        text = records.read_text(path)
        header = _best_header(text, wanted)
        lines = records.count_line_breaks(text) + (not text.endswith((b"\r", b"\n")))
        _check_size(lines - header.last_line, len(header.names))
        return cls.from_text(text, header)

    @classmethod
    def from_text(cls, text: bytes, header: Header) -> Self:
        """Return the table below a given header in the content of a CSV file."""
        return cls(header.names, *records.read_records(text, header))

    @classmethod
    def _from_parquet(cls, path: Path) -> Self:
        from pyarrow import parquet

        metadata = parquet.read_metadata(path)
        _check_size(metadata.num_rows, metadata.num_columns)
        table = parquet.ParquetFile(path).read()
        # Parquet has no type for a categorical of numbers, so pandas notes it beside the data.
        described = (table.schema.pandas_metadata or {}).get("columns", [])
        noted = {
            entry["field_name"] for entry in described if entry["pandas_type"] == "categorical"
        }
        columns = table.columns
        for entry in (entry for entry in described if entry["numpy_type"].startswith("period")):
            periods = table.select([entry["field_name"]]).to_pandas().reset_index()[entry["name"]]
            columns[table.column_names.index(entry["field_name"])] = _as_arrow(periods)
        found = cls._from_arrow(table.column_names, columns, noted)
        every_row = Records(found.columns, found.lines, found.positions, [])
        filled = records.without_empty_rows(every_row)
        if dropped := len(found) - 1 - filled.positions[-1]:
            filled.notes.append(f"Empty rows at the end, which are left out: {dropped:,}.")
        return cls(found.names, *filled, typed=True, categorical=found.categorical)

    @classmethod
    def from_memory(cls, rows: Any) -> Self:
        """Return the table of anything that `as_frame` accepts."""
        frame = as_frame(rows)
        _check_size(*frame.shape)
        return cls._from_arrow(frame.columns, [_as_arrow(cells) for _, cells in frame.items()])

    @classmethod
    def _from_arrow(
        cls, names: Any, columns: list[pa.ChunkedArray], noted: Collection[str] = ()
    ) -> Self:
        """Return a table of typed columns. ``noted`` names further categorical columns."""
        if not columns or not len(columns[0]):
            raise UserError("it has no rows")
        categorical = {index for index, name in enumerate(names) if name in noted}
        for index, cells in enumerate(columns):
            if pa.types.is_dictionary(cells.type):
                categorical.add(index)
                columns[index] = cells.cast(cells.type.value_type)
        positions = np.arange(len(columns[0]))
        names = [str(name).strip() for name in names]
        return cls(names, columns, positions + 1, positions, [], True, categorical)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, wanted: Sequence[str]) -> list[int | None]:
        """Return the index of each wanted column, or None if the table lacks it."""
        found: list[int | None] = []
        meaning: dict[int, str] = {}
        for name, indices in zip(wanted, match_names(wanted, self.names), strict=True):
            if len(indices) > 1:
                raise UserError(f"two columns are named '{name}'")
            if indices and meaning.setdefault(indices[0], name) != name:
                raise UserError(
                    f"the column '{self.names[indices[0]]}' may be '{name}' or "
                    f"'{meaning[indices[0]]}'; spell it as one of the two"
                )
            found.append(indices[0] if indices else None)
        return found

    def index(self, name: str) -> int:
        """Return the index of a column that the table must have."""
        (found,) = self.find([name])
        if found is None:
            raise UserError(unknown("column", name, [name for name in self.names if name][:30]))
        return found

    def cells(self, index: int) -> Cells:
        """Return a column as text, without the spaces around its cells."""
        if index not in self._cells:
            self._cells[index] = _as_text(self.columns[index], self.names[index])
        return self._cells[index]

    def texts(self, index: int) -> list[str]:
        """Return the text of each row's cell in a column."""
        codes, distinct = self.cells(index)
        return [distinct[code] for code in codes.tolist()]

    def where(self, marked: Array) -> str:
        """Return the position of the first marked row for a message, such as "line 7"."""
        return f"{'row' if self.typed else 'line'} {self.lines[marked.argmax()]}"

    def quote(self, index: int, marked: Array) -> str:
        """Return the position of the first marked row, and its cell in a column, for a message."""
        cell = str(self.columns[index][marked.argmax()].as_py()).strip()
        return f"{self.where(marked)}: {self.names[index]} is '{cell[:80]}'"

    @property
    def empty_rows(self) -> int:
        """Return the number of empty rows, apart from those that spreadsheets leave at the end."""
        return int(self.positions[-1]) + 1 - len(self)


def as_frame(rows: Any) -> pd.DataFrame:
    """Return rows as a DataFrame. A Series, or a dict of single values, is one row."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        rows = rows.to_dict()
    if isinstance(rows, dict) and all(map(pd.api.types.is_scalar, rows.values())):
        rows = [rows]
    try:
        return pd.DataFrame(rows)
    except ValueError as error:
        raise UserError(f"this is not a table: {error}") from None


def _check_size(rows: int, columns: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise UserError(f"it has {count:,} {what}; the limit is {limit:,}")


def _best_header(text: bytes, wanted: Sequence[str]) -> Header:
    """Return the first line that has the most wanted names, or else the first full line."""

    def merit(header: Header) -> tuple[int, int]:
        filled = sum(map(bool, header.names))
        known = sum(map(bool, match_names(wanted, header.names)))
        # A title may be a column's name, but it stands alone on its line.
        return (known, filled > 1) if known else (0, filled)

    best = max(records.possible_headers(text), key=merit, default=None)
    if best is None or not any(best.names):
        raise UserError("it is empty")
    if len(best.names) == 1 and not merit(best)[0]:
        return max([best, *records.possible_headers(text, " ")], key=merit)
    return best


def _as_arrow(cells: pd.Series) -> pa.ChunkedArray:
    """Return a pandas column in Arrow's types, or as text if Arrow has no plain type for it."""
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    found = None
    with suppress(pa.ArrowException, OverflowError):  # the cells are of several types
        found = pa.array(cells, from_pandas=True)
    if found is None or isinstance(found.type, pa.BaseExtensionType):  # such as pandas' periods
        texts = cells.astype(object).map(str, na_action="ignore")
        found = pa.array(texts, pa.string(), from_pandas=True)
    return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])


def _as_text(cells: pa.ChunkedArray, name: str) -> Cells:
    """Return typed cells spelt as they would be in a CSV file."""
    if pa.types.is_nested(cells.type):
        raise UserError(f"the column '{name}' holds lists or records, not single values")
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    distinct = pc.unique(cells)
    codes = pc.index_in(cells, distinct).to_numpy()
    if pa.types.is_floating(cells.type) or pa.types.is_binary(cells.type):
        distinct = distinct.cast(pa.string())  # a float32 keeps its short spelling
    texts = ["" if value is None else str(value).strip() for value in distinct.to_pylist()]
    if records.NOT_UTF8 in "".join([name, *texts]):
        raise UserError(f"the column '{name}' is not UTF-8 text. Save it as CSV (UTF-8).")
    merged, stripped = pd.factorize(np.array(texts, object))
    return Cells(merged[codes], stripped.tolist())
