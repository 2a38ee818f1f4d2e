"""The one CSV reader, of tables and of predictions alike."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from macso.errors import UserError

HEADER_WITHIN = 50  # lines
TRUTH = {"true": "1", "false": "0"}


class Header(NamedTuple):
    line: int  # from 1
    separator: str
    names: list[str]


def plain(text: str) -> str:
    """A name or a category, so that `Cat ` is `cat`, and `03` and `3.0` are `3`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    whole = re.fullmatch(r"(?:\+|(-))?0*([0-9]+)([.,]0*)?", text)
    if whole and whole[3] != ",000":  # which are thousands
        return (whole[1] or "") + whole[2]
    if re.fullmatch(r"\d\.\d+e\+\d+", text) and float(text) % 1 == 0:
        return str(int(float(text)))
    return TRUTH.get(text, text)


def headers(path: Path) -> Iterator[Header]:
    """Every way to read one of the first lines as the header. A title may stand above that."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = list(islice(iter(lambda: stream.readline(1_000_000), ""), HEADER_WITHIN))
    if "\0" in "".join(lines):
        raise UserError("this is not UTF-8 text. Save it as CSV (UTF-8).")
    for number, line in enumerate(lines, start=1):
        found = []
        for separator in ",;\t|":
            with suppress(csv.Error):  # a cell too long to be a name
                (cells,) = csv.reader(
                    [line.lstrip("# ")], delimiter=separator, skipinitialspace=True
                )
                found.append(Header(number, separator, [cell.strip() for cell in cells]))
        yield from sorted(found, key=lambda header: -len(header.names))


def rows_below(path: Path, header: Header, as_text: Iterable[int]) -> pd.DataFrame:
    """Those that are not blank, indexed by their lines. Columns go by their places."""
    width = len(header.names)
    try:
        table = pd.read_csv(
            path,
            sep=header.separator,
            skiprows=header.line,
            names=range(width + 1),  # a spare column shows rows that are too long
            dtype=dict.fromkeys(as_text, str),
            na_values=[""],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            encoding_errors="replace",
        )
    except pd.errors.ParserError as error:
        raise UserError(str(error).strip().rpartition("error: ")[2]) from None
    if not isinstance(table.index, pd.RangeIndex) or table.pop(width).notna().any():
        raise UserError(
            f"a row has more values than the header's {width}. If the decimal mark is a comma, "
            "separate the columns by semicolons."
        )
    table.index += header.line + 1
    table = table.dropna(how="all")
    if table.empty:
        raise UserError("there are no rows below the header")
    return table
