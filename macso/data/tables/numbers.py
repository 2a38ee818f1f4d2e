"""Reads numbers as people type them: with either decimal mark, thousands, units and gaps."""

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
LARGEST = 1e38  # that float32 holds
_WHOLE_PART = r"(?:\d+|[1-9]\d{0,2}(?:[THOUSANDS' ]\d{3})+)"
_DIGITS = rf"^[-+]?(?:{_WHOLE_PART}(?:[MARK]\d*)?|[MARK]\d+)(?:e[-+]?\d+)?$"
_MAY_BE_A_NUMBER = "^([-+−0-9e.,()%$€£¥'\u2019 \u00a0\u202f]+|true|false)$"
# Each pattern and its replacement, in this order. They leave digits, marks and a sign.
_ORNAMENTS = (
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
    """A column's cells as numbers under either decimal mark. NaN is a cell that is no number so."""

    with_point: Array
    with_comma: Array
    gap: Array
    units: Array  # indices into UNITS
    plain: bool = False  # read by `plain_numbers`, so `with_comma` is only a copy

    @property
    def words(self) -> Array:
        """Mark the cells that are neither numbers nor gaps."""
        return np.isnan(self.with_point) & np.isnan(self.with_comma) & ~self.gap

    @property
    def values(self) -> Array:
        if self.plain:
            return self.with_point
        return np.where(np.isnan(self.with_point), self.with_comma, self.with_point)

    @property
    def ambiguous(self) -> Array:
        """Mark the cells such as 1,200, which are a number under either mark."""
        return np.abs(self.with_point - self.with_comma) > 0

    @property
    def marks(self) -> set[str]:
        """Return the decimal marks that some cell certainly has."""
        only = {".": np.isnan(self.with_comma), ",": np.isnan(self.with_point)}
        return {mark for mark, cells in only.items() if (cells & ~self.gap).any()}


def plain_numbers(cells: pa.ChunkedArray) -> Array | None:
    """Return a column that is typed or written as programs write numbers, and else None."""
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
    """Read a column. With ``both_marks``, even a plain 12.500 is read in both ways."""
    if not (both_marks and is_text(cells)) and (values := plain_numbers(cells)) is not None:
        return Readings(values, values, np.isnan(values), np.zeros(len(values), np.int8), True)
    encoded = pc.dictionary_encode(cells.cast(pa.large_string()).fill_null("").combine_chunks())
    codes, found = encoded.indices.to_numpy(), readings_of_texts(encoded.dictionary)
    return Readings(
        found.with_point[codes], found.with_comma[codes], found.gap[codes], found.units[codes]
    )


def readings_of_texts(texts: pa.Array | list[str]) -> Readings:
    texts = pa.array(texts, pa.string()) if isinstance(texts, list) else texts
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    gap, units = np.asarray(pc.is_in(texts, pa.array(GAPS))), np.zeros(len(texts), np.int8)
    ornate = np.asarray(pc.match_substring_regex(texts, r"[^\d.,-]")) & ~gap
    if ornate.any():  # words are many in a column of ids, and need none of the work below
        ornate &= np.asarray(pc.match_substring_regex(texts, _MAY_BE_A_NUMBER))
        some = texts.filter(ornate)
        signs = [np.asarray(pc.match_substring(some, unit)) for unit in UNITS[1:]]
        units[ornate] = np.select(signs, list(range(1, len(UNITS))))
        for pattern, replacement in _ORNAMENTS:
            some = pc.replace_substring_regex(some, pattern, replacement)
        texts = pc.replace_with_mask(texts, pa.array(ornate), some)
    scale = np.where(units == UNITS.index("%"), 100, 1)
    return Readings(_parse(texts, ".", ",") / scale, _parse(texts, ",", ".") / scale, gap, units)


def _parse(texts: pa.Array, mark: str, thousands: str) -> Array:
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

    ``columns`` and ``found`` go by the index in the table. A cell such as 1,200 goes by the decimal
    mark of the file's other numbers, or else by the training file, which ``decimal_comma`` is of.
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
            index: readings_of(table.columns[index], both_marks=True) if one.plain else one
            for index, one in found.items()
        }
    marks = {mark for readings in found.values() if not readings.plain for mark in readings.marks}
    numbers = {}
    for index, readings in found.items():
        mark = _decimal_mark(table, index, readings, marks, decimal_comma, columns[index])
        numbers[index] = readings.with_comma if mark == "," else readings.values
    return numbers, marks == {","}


def _decimal_mark(
    table: Table,
    index: int,
    readings: Readings,
    marks: set[str],
    decimal_comma: bool,
    column: Column,
) -> str:
    if readings.plain or not (ambiguous := readings.ambiguous).any():
        return "."
    if len(marks) == 1:
        return next(iter(marks))
    with_comma = np.abs(readings.with_point) > np.abs(readings.with_comma)
    # Any script writes a decimal point, so a lone point is never taken for thousands.
    if decimal_comma:
        unclear = ambiguous & ~with_comma
    else:
        unclear = ambiguous & with_comma & (not column.thousands_comma)
    if not marks and not unclear.any():
        return "," if decimal_comma else "."
    raise _ambiguity(table, index, readings, ambiguous if marks else unclear)


def _ambiguity(table: Table, index: int, readings: Readings, rows: Array) -> UserError:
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
        if has_no_point.any() and not any(one.marks for one in found.values() if not one.plain):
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
    """Refuse 13.99% among plain numbers, the reverse, and euros among dollars."""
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
