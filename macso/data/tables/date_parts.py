"""Turns a column of dates into the numbers that a network takes.

Those are the time itself, and the sine and cosine of its place in the year, the week and the day.
Each is a stored column, and is called a part. Dates come as days since 1970, in 64 bits.
"""

import numpy as np

from macso.data.prepared import Array
from macso.data.tables.schema import Column, DateFormat, Part

PERIODS = {"year": 365.2425, "week": 7, "day": 1}  # in days
WAVES: tuple[Part, ...] = ("year_sin", "year_cos", "week_sin", "week_cos", "day_sin", "day_cos")
# Standardising would magnify a wave that varies by less than this, as leap years make 1 July's do.
LEAST_RANGE = 0.1
STRAY = 0.005  # this share of the dates at either end does not count for their span


def part_of(days: Array, column: Column) -> Array:
    """Return the values that a stored column has for some dates."""
    assert column.part
    if column.part == "days":
        return days - (column.origin or 0)
    cycle, wave = column.part.split("_")
    angle = 2 * np.pi * ((np.floor(days) if cycle == "week" else days) / PERIODS[cycle] % 1)
    # Rounding makes the sine of half a turn exactly 0.
    return np.round(np.sin(angle) if wave == "sin" else np.cos(angle), 12)


def formula_of(column: Column) -> str:
    """Return what `part_of` computes, as a formula of the days since 1970, which are called t."""
    assert column.part
    if column.part == "days":
        return f"t - {column.origin}"
    cycle, wave = column.part.split("_")
    return f"{wave}(2 * pi * {'floor(t)' if cycle == 'week' else 't'} / {PERIODS[cycle]})"


def date_columns(name: str, days: Array, form: DateFormat) -> list[Column]:
    """Return the stored columns that suit some training dates, of which none is missing.

    The time itself counts from the median day, so that 32 bits hold it precisely. A cycle is used
    only if the dates span it. It would otherwise repeat their trend, and mislead on later dates.
    """
    first, median, last = np.quantile(days, [STRAY, 0.5, 1 - STRAY], method="nearest")
    cycles = {cycle for cycle, period in PERIODS.items() if last - first >= period}
    if not form.has_day:
        cycles = {"day"}
    elif _are_monthly(days):
        cycles.discard("week")
    waves = [Column(name, "number", part=part) for part in WAVES if part.split("_")[0] in cycles]
    varying = [column for column in waves if np.ptp(part_of(days, column)) >= LEAST_RANGE]
    return [Column(name, "number", part="days", origin=int(np.floor(median))), *varying]


def _are_monthly(days: Array) -> bool:
    """Return whether the dates stand for months: all have one day of the month, or are its last."""
    dates = np.unique(np.floor(days)).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return any(len(np.unique(dates - start)) == 1 for start in (months, months + 1))
