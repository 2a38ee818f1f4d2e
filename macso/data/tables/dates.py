"""Reads dates, timestamps and times of day as days since 1970-01-01 00:00.

A time with a zone is converted to UTC, and any other time is taken as it is written. Month names
are English. So the result depends neither on the machine's time zone nor on its locale.
"""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from macso.data.prepared import Array
from macso.data.tables.numbers import GAPS, plain_numbers
from macso.data.tables.records import is_text
from macso.data.tables.schema import DateFormat, Order
from macso.data.tables.table import Table
from macso.system.errors import UserError

MICROSECONDS = 86_400 * 10**6  # in a day
FEW_DATES = 10  # a column with at most this many distinct dates, and some words, holds categories
SAMPLED_ROWS = 100
UNCLEAR_YEARS = range(40, 69)  # of two digits; lower ones follow 2000, and higher ones 1900
MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(MONTHS.split(), start=1)
    for length in (3, 4, None)
}
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_GAPS = pa.array([*GAPS, "NaT", "None", "0000-00-00", "0000-00-00 00:00:00"])
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:^|[ t:,]+)(?P<clock>\d{1,2}:\d\d.*))?$"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_UNAMBIGUOUS_DAYS = (
    r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?P<day>)",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?(?P<month>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
)
# In these patterns, the groups `day` and `month` may be the other way round.
_AMBIGUOUS_DAYS = (
    rf"(?P<day>\d\d?)([-/])(?P<month>\d\d?)\2{_YEAR}",
    # Without padding and century, a text such as 1.2.10 is more likely a version than a date.
    rf"(?=.*\d{{4}}$|.{{8}}$)(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
)
_DAYS = [
    (re.compile(pattern, re.ASCII), pattern in _AMBIGUOUS_DAYS)
    for pattern in (*_UNAMBIGUOUS_DAYS, *_AMBIGUOUS_DAYS)
]
_CLOCK = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?[ \u00a0\u202f]?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?:([-+])([01]\d):?([0-5]\d)?)?(?: utc)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Dates:
    """A column's cells, read once with the day first and once with the month first.

    The readings differ only for cells such as 01/02/2020. A cell that is no date in a reading is
    NaN in it. The other fields have a value for each cell too.
    """

    day_first: Array
    month_first: Array
    gap: Array  # marks the missing values
    has_day: Array  # is false for a time of day alone
    has_zone: Array
    short_year: Array  # the year if it is written with two digits, and otherwise NaN

    @property
    def valid(self) -> Array:
        """Return a mask of the cells that are dates or times in at least one reading."""
        return ~(np.isnan(self.day_first) & np.isnan(self.month_first))

    @property
    def needs_order(self) -> Array:
        """Return a mask of the dates for which it matters whether the day comes first."""
        return self.valid & (self.day_first != self.month_first)

    @property
    def order(self) -> Order | None:
        """Return the order in which more of the cells are dates, or None if there is none."""
        lead = np.isnan(self.month_first).sum() - np.isnan(self.day_first).sum()
        if not lead:
            return None
        return "day first" if lead > 0 else "month first"


def _day_number(year: int, month: int, day: int) -> float:
    try:
        return datetime.date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return nan


def _read_day(text: str) -> tuple[float, float, float]:
    """Return a date's number with the day first, and with the month first, and any short year."""
    if not text:
        return 0, 0, nan
    for pattern, is_ambiguous in _DAYS:
        if found := pattern.fullmatch(" ".join(text.split())):
            year, day, name = int(found["year"]), int(found["day"] or 1), found["month"]
            month = int(name) if name.isdigit() else _MONTH_NUMBERS.get(name, 0)
            short_year = year if len(found["year"]) == 2 else nan
            if year == short_year:
                year += 2000 if year < UNCLEAR_YEARS.stop else 1900
            number = _day_number(year, month, day)
            return number, _day_number(year, day, month) if is_ambiguous else number, short_year
    return nan, nan, nan


def _read_clock(text: str) -> tuple[float, bool]:
    """Return the microseconds from midnight to a time of day in UTC, and whether it has a zone."""
    if not (found := _CLOCK.fullmatch(text or "0:00")):
        return nan, False
    hours, minutes, seconds, fraction, half, utc, sign, ahead, minutes_ahead = found.groups("")
    hour = int(hours) % 12 + (12 if half == "p" else 0) if half else int(hours)
    second = 3600 * hour + 60 * int(minutes) + int(seconds or 0)
    if second > 86_400 or (half and int(hours) > 12):
        return nan, False
    if sign:
        second -= int(f"{sign}1") * (3600 * int(ahead) + 60 * int(minutes_ahead or 0))
    return 10**6 * second + int(fraction[:6].ljust(6, "0")), bool(utc or sign)


def _from_typed(cells: pa.ChunkedArray) -> Dates:
    """Return the dates of a column whose type is a date, a timestamp or a time of day."""
    has_day, zone = not pa.types.is_time(cells.type), getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone) if has_day else pa.time64("us"), safe=False)
    days = np.asarray(cells.cast(pa.int64()), np.float64) / MICROSECONDS
    gap = np.isnan(days)
    return Dates(days, days, gap, ~gap & has_day, ~gap & bool(zone), np.full(len(days), nan))


def _from_texts(texts: pa.ChunkedArray) -> Dates:
    """Return the dates of texts without white space around them, and with nulls for the gaps."""
    for zone in (None, "UTC"):  # Arrow reads ISO 8601 much faster than the code below does
        with suppress(pa.ArrowInvalid):
            texts[:SAMPLED_ROWS].cast(pa.timestamp("us", zone))  # other texts fail here, quickly
            return _from_typed(texts.cast(pa.timestamp("us", zone)))
    # Even a million timestamps have few distinct days and times of day, so each is read once.
    halves = pc.extract_regex(pc.ascii_lower(texts.fill_null("?")), _DAY_AND_CLOCK).combine_chunks()
    days, clocks = (pc.dictionary_encode(half) for half in halves.flatten())
    day_rows, clock_rows = days.indices.to_numpy(), clocks.indices.to_numpy()
    read_days = np.array([_read_day(text) for text in days.dictionary.to_pylist()])
    read_clocks = np.array([_read_clock(text) for text in clocks.dictionary.to_pylist()])
    (*readings, short_year), (clock, has_zone) = read_days[day_rows].T, read_clocks[clock_rows].T
    has_day, gap = np.asarray(pc.not_equal(halves.field("day"), "")), np.asarray(texts.is_null())
    clock = np.where(has_day, clock, clock % MICROSECONDS)
    day_first, month_first = ((day * MICROSECONDS + clock) / MICROSECONDS for day in readings)
    return Dates(day_first, month_first, gap, has_day & ~gap, has_zone > 0, short_year)


def _is_typed(cells: pa.ChunkedArray) -> bool:
    tests = pa.types.is_timestamp, pa.types.is_date, pa.types.is_time
    return any(test(cells.type) for test in tests)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return texts without the white space around them, and with a null for each gap."""
    texts = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(texts, _GAPS), None, texts)


def dates_of(table: Table, index: int) -> Dates:
    """Return the readings of a column that should hold dates."""
    cells = table.columns[index]
    if _is_typed(cells):
        return _from_typed(cells)
    return _from_texts(
        _trimmed(cells if is_text(cells) else pa.chunked_array([table.texts(index)]))
    )


def as_dates(table: Table, index: int) -> Dates | None:
    """Return the readings of a training column, or None if it does not hold dates.

    A column of many dates with a few other cells counts as dates, and is then refused.
    """
    cells = table.columns[index]
    if not (_is_typed(cells) or (is_text(cells) and _sample_has_a_date(cells))):
        return None
    found = dates_of(table, index)
    valid, filled = found.valid.sum(), (~found.gap).sum()
    if valid == filled:
        return found if filled else None
    distinct = np.unique(np.fmax(found.day_first, found.month_first)[found.valid])
    return found if len(distinct) > FEW_DATES and valid >= 0.8 * filled else None


def _sample_has_a_date(cells: pa.ChunkedArray) -> bool:
    """Return whether any of the first and last filled cells is a date. That is quick to see."""

    def ends(texts: pa.ChunkedArray) -> pa.ChunkedArray:
        chunks = [*texts[:SAMPLED_ROWS].chunks, *texts[-SAMPLED_ROWS:].chunks]
        return pa.chunked_array(chunks, texts.type)

    sample = _trimmed(ends(cells)).drop_null()
    if not len(sample):
        sample = ends(_trimmed(cells).drop_null())
    return bool(len(sample) and plain_numbers(sample) is None and _from_texts(sample).valid.any())


def infer_formats(table: Table, found: dict[int, Dates]) -> dict[int, DateFormat]:
    """Return the format of each column of dates, by its index.

    A column whose own cells do not show whether the day comes first goes by the file's others.
    """
    own = {index: dates.order for index, dates in found.items()}
    shown = set(filter(None, own.values()))
    formats = {}
    for index, dates in found.items():
        order = own[index]
        if not order and dates.needs_order.any():
            if len(shown) != 1:
                raise UserError(
                    f"{table.quote(index, dates.needs_order)}, and the file does not show whether "
                    "the day or the month comes first. Save the dates as in 2020-12-31, or list "
                    "the column under `categories` or `drop`."
                )
            (order,) = shown
        has_day = bool(dates.has_day.sum() >= dates.valid.sum() / 2)
        formats[index] = DateFormat(order, has_day, bool(dates.has_zone.any()))
    return formats


def read_days(table: Table, index: int, found: Dates, form: DateFormat, notes: list[str]) -> Array:
    """Return a column's days since 1970, with NaN for a gap. Refuse a cell of another format."""
    days = found.month_first if form.order == "month first" else found.day_first
    fits = ~np.isnan(days) & (found.has_day == form.has_day)
    if not form.order:
        fits &= ~found.needs_order
    if (bad := ~fits & ~found.gap).any():
        raise UserError(
            f"{table.quote(index, bad)}, but the training values of this column are "
            f"{form.describe()}. Write it as in {'2020-12-31' if form.has_day else '21:05'}, or "
            "leave it empty. If a training file's column holds codes, list it under `categories` "
            "or `drop`."
        )
    if (short := ~np.isnan(found.short_year)).any():
        if (unclear := np.isin(found.short_year, UNCLEAR_YEARS)).any():
            year = int(found.short_year[unclear][0])
            raise UserError(
                f"{table.quote(index, unclear)}, which may be in 19{year} or in 20{year}. Save the "
                "years with four digits."
            )
        read_as = form.spell(days[short][0])
        notes.append(f"At {table.quote(index, short)}, which is read as {read_as}.")
    if (other := (found.has_zone != form.has_zone) & ~found.gap).any():
        cause = "has no time zone, and counts as UTC" if form.has_zone else "is converted to UTC"
        training = "have a zone" if form.has_zone else "had no zone"
        notes.append(f"At {table.quote(index, other)}, which {cause}. Training values {training}.")
    return days
