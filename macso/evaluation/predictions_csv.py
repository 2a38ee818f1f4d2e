"""Predictions in a CSV file, as spreadsheets and scripts save them."""

import csv
import re
import unicodedata
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from macso.errors import UserError
from macso.metrics.inputs import Array

HEADER_WITHIN = 50  # lines
COLUMN = re.compile(r"(prob|logit)s?(?:[_ -](.+))?")
TRUTH = {"true": "1", "false": "0"}


def _name(text: str) -> str:
    """A class or column, so that `Cat ` is `cat`, and `03` and `3.0` are `3`."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    whole = re.fullmatch(r"\+?(\d+)([.,]0*)?|\d\.\d+e\+\d+", text)
    number = whole and float(text.replace(",", "."))
    return str(int(number)) if number is not None and number % 1 == 0 else TRUTH.get(text, text)


def _header(path: Path) -> tuple[int, str, list[str]]:
    """Its line, its separator and its names."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = list(islice(iter(lambda: stream.readline(1_000_000), ""), HEADER_WITHIN))
    if "\0" in "".join(lines):
        raise UserError("this is not UTF-8 text. Save it as CSV (UTF-8), or as .npz.")
    for number, line in enumerate(lines, start=1):
        for separator in ",;\t|":
            if "label" in line.lower():
                (cells,) = csv.reader(
                    [line.lstrip("# ")], delimiter=separator, skipinitialspace=True
                )
                names = [cell.strip().casefold() for cell in cells]
                if "label" in names and any(map(COLUMN.fullmatch, names)):
                    return number, separator, names
    raise UserError(
        "found no header with a `label` column and `prob_CLASS` or `logit_CLASS` columns. "
        "The names must say which kind the numbers are."
    )


def _numbers(column: pd.Series, name: str) -> Array:
    numbers = column
    if column.dtype.kind not in "fi":  # decimal commas, or a mistake
        numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
    if numbers.isna().any():
        found = column[line := numbers.isna().idxmax()]
        cause = "is empty" if pd.isna(found) else f"is '{found}', not a number"
        raise UserError(f"line {line}: {name} {cause}")
    return numbers.to_numpy(np.float64)


def _table(path: Path, line: int, separator: str, names: list[str]) -> pd.DataFrame:
    """The rows that are not blank, indexed by their lines."""
    try:
        table = pd.read_csv(
            path,
            sep=separator,
            skiprows=line,
            names=range(len(names) + 1),  # a spare column shows rows that are too long
            dtype={names.index("label"): str},
            na_values=[""],
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            encoding_errors="replace",
        )
    except pd.errors.ParserError as error:
        raise UserError(str(error).strip().rpartition("error: ")[2]) from None
    if not isinstance(table.index, pd.RangeIndex) or table[len(names)].notna().any():
        raise UserError(
            f"a row has more values than the header's {len(names)}. If the decimal mark is a "
            "comma, separate the columns by semicolons."
        )
    table.index += line + 1
    return table.dropna(how="all")


def from_csv(path: Path) -> tuple[str, Array, Array, list[str]]:
    """The kind of numbers, the numbers, the labels and the classes."""
    line, separator, names = _header(path)
    matches = {place: m for place, name in enumerate(names) if (m := COLUMN.fullmatch(name))}
    kind = min(match[1] for match in matches.values())  # logits, if there are both
    places = [(_name(m[2] or "1"), place) for place, m in matches.items() if m[1] == kind]
    if len(columns := dict(places)) < len(places) or names.count("label") > 1:
        raise UserError(f"line {line}: a column's name occurs twice")
    bare = any(match[2] is None for match in matches.values())
    if {_name(m[2] or "1") for m in matches.values()} != set(columns) or (
        bare and len(columns) > 1
    ):
        found = ", ".join(match[0] for match in matches.values())
        raise UserError(f"line {line}: it is unclear which of {found} are the classes' columns")
    table = _table(path, line, separator, names)
    if table.empty:
        raise UserError("there are no rows below the header")
    classes = sorted(columns, key=lambda name: (len(name) if name.isdecimal() else 0, name))
    values = np.column_stack([_numbers(table[columns[c]], names[columns[c]]) for c in classes])

    given = table[names.index("label")].fillna("")
    labels = given.map({text: _name(text) for text in given.unique()})
    if len(classes) == 1:  # a binary task: beside a named class, the commonest other label
        others = labels[~labels.isin([*classes, ""])].mode()
        named = not bare and (labels == classes[0]).any()
        classes.insert(0, others[0] if named and len(others) else "1" if classes == ["0"] else "0")
    numbers = labels.map({name: number for number, name in enumerate(classes)})
    if numbers.isna().any():
        line = numbers.isna().idxmax()
        raise UserError(
            f"line {line}: the label {given[line]!r} is none of the classes "
            f"{', '.join(classes[:12])}. Labels are matched by name to the {kind}_ columns."
        )
    return kind, values, numbers.to_numpy(), classes
