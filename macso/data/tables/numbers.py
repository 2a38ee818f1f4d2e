"""Reads numbers as people type them: with either decimal mark, thousands marks and units.

A missing value is called a gap here.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from macso.data.prepared import Array
from macso.data.tables.records import is_text
from macso.data.tables.schema import Column
from macso.data.tables.spelling import MISSING, TRUTH
from macso.data.tables.table import Table
from macso.system.errors import UserError

GAPS = (*MISSING, *map(str.lower, MISSING), "none", "-", "--", "–", "missing")
UNITS = ("", "%", "$", "€", "£", "¥")
LARGEST = 1e38  # is close to the limit of float32
_WHOLE_PART = r"(?:\d+|[1-9]\d{0,2}(?:[THOUSANDS' ]\d{3})+)"
_DIGITS = rf"^[-+]?(?:{_WHOLE_PART}(?:[MARK]\d*)?|[MARK]\d+)(?:e[-+]?\d+)?$"
_MAY_BE_A_NUMBER = "^([-+−0-9e.,()%$€£¥'\u2019 \u00a0\u202f]+|true|false)$"
# Each pattern and its replacement, in this order. They leave digits, marks and a sign.
_CLEANING_STEPS = (
    ("[\u00a0\u202f]", " "),
    ("\u2019", "'"),
    ("−", "-"),
    (r"^'(.*?)'?$", r"\1"),  # how a spreadsheet marks text
    (r"^[$€£¥] *-$|^- *€$", "0"),  # how accountants write zero
    (r"^([$€£¥]?) ?\((.+)\)$", r"-\1\2"),  # how accountants write a negative number
    (r"^([-+]?) ?[$€£¥] ?(.*[^%$€£¥])$", r"\1\2"),
    (r" ?[%$€£¥]$", ""),
    (r"^([-+]) ", r"\1"),
    *((f"^{word}$", digit) for word, digit in TRUTH.items()),
)


@dataclass(frozen=True)
class Readings:
    """A column's cells, read once with a decimal point and once with a decimal comma.

    A cell that is not a number in one of these readings is NaN in that reading.
    """

    with_point: Array
    with_comma: Array
    gap: Array  # marks the missing values
    units: Array  # indices into UNITS
    plain: bool = False  # read by `plain_numbers`, so `with_comma` is only a copy

    @property
    def words(self) -> Array:
        """Return a mask of the cells that are neither numbers nor gaps."""
        return np.isnan(self.with_point) & np.isnan(self.with_comma) & ~self.gap

    @property
    def values(self) -> Array:
        """Return each cell's number, preferring the reading with a decimal point."""
        if self.plain:
            return self.with_point
        return np.where(np.isnan(self.with_point), self.with_comma, self.with_point)

    @property
    def ambiguous(self) -> Array:
        """Return a mask of the cells such as 1,200, for which the two readings differ."""
        return np.abs(self.with_point - self.with_comma) > 0

    @property
    def marks(self) -> set[str]:
        """Return the decimal marks that at least one cell certainly has."""
        only = {".": np.isnan(self.with_comma), ",": np.isnan(self.with_point)}
        return {mark for mark, cells in only.items() if (cells & ~self.gap).any()}


def plain_numbers(cells: pa.ChunkedArray) -> Array | None:
    """Return the values of a column whose type or plain spelling is numeric, and otherwise None."""
    kind = cells.type
    if is_text(cells):
        with suppress(pa.ArrowInvalid):
            return _cast(cells)
        trimmed = pc.utf8_trim_whitespace(cells)
        with suppress(pa.ArrowInvalid):
            return _cast(pc.if_else(pc.is_in(trimmed, pa.array(GAPS)), None, trimmed))
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if pa.types.is_null(kind) or any(test(kind) for test in tests):
        return np.asarray(cells.cast(pa.float64(), safe=False))
    return None


def _cast(cells: pa.ChunkedArray) -> Array:
    cells[:100].cast(pa.float64())  # a column of words fails here, and quickly
    return np.asarray(cells.cast(pa.float64()))


def readings_of(cells: pa.ChunkedArray, both_marks: bool = False) -> Readings:
    """Return a column's readings. With ``both_marks``, even a plain 12.500 is read both ways."""
    if not (both_marks and is_text(cells)) and (values := plain_numbers(cells)) is not None:
        return Readings(values, values, np.isnan(values), np.zeros(len(values), np.int8), True)
    encoded = pc.dictionary_encode(cells.cast(pa.large_string()).fill_null("").combine_chunks())
    rows, read = encoded.indices.to_numpy(), readings_of_texts(encoded.dictionary)
    return Readings(read.with_point[rows], read.with_comma[rows], read.gap[rows], read.units[rows])


def readings_of_texts(texts: pa.Array | list[str]) -> Readings:
    """Return the readings of some texts, after removing units, brackets and the like."""
    texts = pa.array(texts, pa.string()) if isinstance(texts, list) else texts
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    gap, units = np.asarray(pc.is_in(texts, pa.array(GAPS))), np.zeros(len(texts), np.int8)
    decorated = np.asarray(pc.match_substring_regex(texts, r"[^\d.,-]")) & ~gap
    if decorated.any():  # a column of ids holds many words, which need none of the work below
        decorated &= np.asarray(pc.match_substring_regex(texts, _MAY_BE_A_NUMBER))
        some = texts.filter(decorated)
        signs = [np.asarray(pc.match_substring(some, unit)) for unit in UNITS[1:]]
        units[decorated] = np.select(signs, list(range(1, len(UNITS))))
        for pattern, replacement in _CLEANING_STEPS:
            some = pc.replace_substring_regex(some, pattern, replacement)
        texts = pc.replace_with_mask(texts, pa.array(decorated), some)
    scale = np.where(units == UNITS.index("%"), 100, 1)
    return Readings(_parse(texts, ".", ",") / scale, _parse(texts, ",", ".") / scale, gap, units)


def _parse(texts: pa.Array, mark: str, thousands: str) -> Array:
    """Return each text's number under the given decimal and thousands marks, or NaN."""
    pattern = _DIGITS.replace("MARK", mark).replace("THOUSANDS", thousands)
    fits = np.asarray(pc.match_substring_regex(texts, pattern))
    digits, values = texts.filter(fits), np.full(len(texts), np.nan)
    for old, new in ((thousands, ""), ("'", ""), (" ", ""), (mark, ".")):
        digits = pc.replace_substring(digits, old, new)
    values[fits] = np.asarray(digits.cast(pa.float64()))
    return values


def read_numbers(
    table: Table, columns: dict[int, Column], found: dict[int, Readings], decimal_comma: bool
) -> tuple[dict[int, Array], bool]:
    """Return each column's numbers, with NaN for a gap, and whether the file has decimal commas.

    ``columns``, ``found`` and the result are keyed by column index. A cell such as 1,200 is read by
    the decimal mark of the file's other numbers. If they show none, ``decimal_comma`` decides,
    which says whether the training file had decimal commas.
    """
    for index, readings in found.items():
        values = readings.values
        if (bad := ~(((values < LARGEST) & (values > -LARGEST)) | readings.gap)).any():
            raise UserError(
                f"{table.quote(index, bad)}, which is no finite number. Correct it or leave it "
                "empty. If a training file's column holds codes, list it under `categories` or "
                "`drop`."
            )
        _check_unit(table, index, readings, columns[index].unit)
    written = [readings for readings in found.values() if not readings.plain]
    if decimal_comma or any(r.ambiguous.any() or "," in r.marks for r in written):
        found = {
            index: readings_of(table.columns[index], both_marks=True) if read.plain else read
            for index, read in found.items()
        }
    marks = {mark for readings in found.values() if not readings.plain for mark in readings.marks}
    numbers = {}
    for index, readings in found.items():
        mark = _decimal_mark(table, index, columns[index], readings, marks, decimal_comma)
        numbers[index] = readings.with_comma if mark == "," else readings.values
    return numbers, marks == {","}


def _decimal_mark(
    table: Table, index: int, column: Column, found: Readings, marks: set[str], decimal_comma: bool
) -> str:
    """Return the decimal mark for a column's ambiguous cells, or refuse them if it is unclear.

    ``marks`` are the decimal marks that the file's other cells certainly have.
    """
    if found.plain or not (ambiguous := found.ambiguous).any():
        return "."
    if len(marks) == 1:
        return next(iter(marks))
    with_comma = np.abs(found.with_point) > np.abs(found.with_comma)
    # Programs write decimal points in every locale, so a lone point never marks thousands.
    if decimal_comma:
        unclear = ambiguous & ~with_comma
    else:
        unclear = ambiguous & with_comma & (not column.thousands_comma)
    if not marks and not unclear.any():
        return "," if decimal_comma else "."
    raise _ambiguity(table, index, found, ambiguous if marks else unclear)


def _ambiguity(table: Table, index: int, readings: Readings, rows: Array) -> UserError:
    """Return the error for the first of the marked rows, which gives both readings of its cell."""
    point, comma = readings.with_point[rows][0], readings.with_comma[rows][0]
    return UserError(
        f"{table.quote(index, rows)}, which may be {point:g} or {comma:g}. Save numbers with one "
        "decimal mark, and none for thousands."
    )


def refuse_points_for_thousands(table: Table, numbers: dict[int, Array]) -> None:
    """Refuse a training column such as 950 and 1.050, unless another number has a decimal point."""
    suspects = [
        index
        for index, values in numbers.items()
        if is_text(table.columns[index]) and 100 <= np.fmax.reduce(np.abs(values)) < 1000
    ]
    for index in suspects:
        values = numbers[index]
        first = readings_of(table.columns[index][:1000], both_marks=True)
        if first.marks or not (values % 1 > 0).any():
            continue
        found = {other: readings_of(table.columns[other], both_marks=True) for other in numbers}
        has_no_point = ~found[index].ambiguous & (np.abs(values) >= 100)
        if has_no_point.any() and not any(read.marks for read in found.values() if not read.plain):
            raise _ambiguity(table, index, found[index], found[index].ambiguous)


def usual_unit(readings: Readings) -> str:
    """Return the unit that most of a column's numbers have."""
    if readings.plain:
        return ""
    units = readings.units[~readings.gap & (readings.values != 0)]
    counts = np.bincount(units, minlength=len(UNITS))
    if not counts[UNITS.index("%")]:
        counts[0] = 0  # an amount may lack its currency sign
    return UNITS[counts.argmax()]


def _check_unit(table: Table, index: int, readings: Readings, unit: str | None) -> None:
    """Refuse a cell whose unit is not the column's, such as 13.99% among plain numbers."""
    if unit is None or (not unit and readings.plain):
        return
    allowed = {"": [u for u in UNITS if u != "%"], "%": ["%"]}.get(unit, ["", unit])
    fits = np.isin(readings.units, list(map(UNITS.index, allowed)))
    if (other := ~fits & ~readings.gap & (readings.values != 0)).any():
        usual = {"": "plain numbers", "%": "percentages, with a % sign"}.get(unit, f"in {unit}")
        raise UserError(
            f"{table.quote(index, other)}, but the training values of this column are {usual}. "
            "Write all of its values in one way."
        )
