"""A table's columns by name, from CSV, TSV, Parquet or pandas."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from macso.data.prepared import Array
from macso.data.tables.csv_file import Header, headers, plain, rows_below
from macso.errors import UserError, unknown

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 2**32, 10_000_000, 2000
PARQUET = (".parquet", ".pq")


def _check_size(rows: int, columns: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise UserError(f"it has {count:,} {what}; the limit is {limit:,}")


def _header(path: Path, wanted: Collection[str]) -> Header:
    """The first line that has the most of the wanted names; without any, the first full line."""

    def merit(header: Header) -> tuple[int, int]:
        names = {plain(name) for name in header.names if name}
        known = len(names & set(wanted))
        # A title may be a column's name, but it stands alone.
        return (known, len(names) > 1) if known else (0, sum(map(bool, header.names)))

    if (found := max(headers(path), key=merit, default=None)) is None:
        raise UserError("it is empty")
    return found


@dataclass
class Frame:
    names: list[str]  # as they are spelt
    cells: pd.DataFrame  # a column by its place, and a row by its number in the user's eyes
    origin: tuple[Path, Header] | None = None  # of a CSV file

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        _check_size(*table.shape)
        if table.empty:
            raise UserError("it has no rows")
        cells = table.set_axis(range(table.shape[1]), axis=1).set_axis(range(1, len(table) + 1))
        return cls([str(name).strip() for name in table.columns], cells)

    @classmethod
    def read(cls, path: Path, wanted: Iterable[str], texts: Collection[str]) -> Self:
        """``wanted`` are names by which to know the header, and ``texts`` the columns that are not
        to be read as numbers. Both are `plain` names."""
        if (size := path.stat().st_size) > MAX_BYTES:
            raise UserError(f"it has {size:,} bytes; the limit is {MAX_BYTES:,}")
        if path.suffix.lower() in PARQUET:
            from pyarrow import parquet

            metadata = parquet.read_metadata(path)
            _check_size(metadata.num_rows, metadata.num_columns)
            # Without pandas' notes, so that an index is a column like any other.
            return cls.of(parquet.read_table(path).to_pandas(ignore_metadata=True))
        header = _header(path, set(wanted))
        with path.open("rb") as stream:
            lines = sum(chunk.count(b"\n") for chunk in iter(lambda: stream.read(2**20), b""))
        _check_size(lines - header.line, len(header.names))
        as_text = [place for place, name in enumerate(header.names) if plain(name) in texts]
        return cls(header.names, rows_below(path, header, as_text), (path, header))

    def as_typed(self) -> Self:
        """With every cell of a CSV file as its text."""
        if not self.origin:
            return self
        return replace(self, cells=rows_below(*self.origin, range(len(self.names))))

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {plain(name): place for place, name in enumerate(self.names)}

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(map(plain, self.names))

    def has(self, name: str) -> bool:
        return plain(name) in self._places

    def column(self, name: str) -> pd.Series:
        """Whatever its letter case."""
        if not self.has(name):
            raise UserError(unknown("column", name, [name for name in self.names if name][:30]))
        if self._counts[plain(name)] > 1:
            raise UserError(f"two columns are named '{name}'")
        return self.cells[self._places[plain(name)]]

    def distinct(self, name: str) -> tuple[Array, list[str]]:
        """Each row's number among the column's distinct texts, of which an empty cell's is ""."""
        codes, values = pd.factorize(self.column(name))
        texts = [str(value).strip() for value in values.tolist()]
        if "\ufffd" in "".join([name, *texts]):
            raise UserError(f"the column '{name}' is not UTF-8 text. Save it as CSV (UTF-8).")
        return (
            (np.where(codes < 0, len(texts), codes), [*texts, ""])
            if -1 in codes
            else (codes, texts)
        )

    def texts(self, name: str) -> list[str]:
        codes, distinct = self.distinct(name)
        return [distinct[code] for code in codes]

    def where(self, rows: Array) -> str:
        """Of the first that is marked."""
        return f"{'line' if self.origin else 'row'} {self.cells.index[rows.argmax()]}"
