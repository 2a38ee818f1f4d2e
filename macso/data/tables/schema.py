"""The schema of a table, which is learnt from its training file and applied to every other file."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from macso.system.phrases import listed

LabelType = Literal["text", "integer", "boolean"]
Order = Literal["day first", "month first"]
Part = Literal["days", "year_sin", "year_cos", "week_sin", "week_cos", "day_sin", "day_cos"]
CYCLES = {"year": "time of year", "week": "weekday", "day": "time of day"}


@dataclass(frozen=True)
class DateFormat:
    """How the training file writes a column of dates.

    Attributes:
        order: how to read a date such as 01/02/2020. If it is None, such a date is refused.
        has_day: is false if the column holds times of day alone.
        has_zone: whether any of its times has a time zone.
    """

    order: Order | None = None
    has_day: bool = True
    has_zone: bool = False

    def describe(self) -> str:
        if not self.has_day:
            return "times of day"
        return f"dates with the {self.order or 'year first or a named month'}"

    def spell(self, days: float, with_clock: bool = True) -> str:
        """Return the date that lies some days after 1970-01-01, to the minute."""
        day, clock = str(np.datetime64(round(days * 1440), "m")).split("T")
        if not self.has_day:
            return clock
        return f"{day} {clock}" if with_clock and clock != "00:00" else day

    def span(self, column: "Column") -> str:
        """Return the range of the part `days` as dates, such as "2019-01-01 to 2020-12-31"."""
        assert column.low is not None and column.high is not None and column.origin is not None
        is_short = column.high - column.low < 30
        return " to ".join(
            self.spell(column.origin + x, is_short) for x in (column.low, column.high)
        )


@dataclass(frozen=True)
class Column:
    """A stored column, which the network takes.

    A column of dates gives several of these. All have its name, and the part `days` comes first.

    Attributes:
        kind: an `empty` column has no value in the training file, so its cells are never read.
        categories: a category is stored as its index in this list.
        missing: the category that stands for a missing value, however a later file spells that.
        unit: "%", a currency sign, or "" for plain numbers. It is None in models of 0.2.0.
        thousands_comma: whether the training file writes these numbers as in 1,200.
        low: the smallest number of the training data.
        high: the largest number of the training data.
        part: which number it holds of a column of dates; see `macso.data.tables.date_parts`.
        origin: the day from which the part `days` counts, in days since 1970-01-01.
    """

    name: str
    kind: Literal["number", "category", "empty"]
    categories: list[str] = field(default_factory=list)
    missing: str | None = None
    unit: str | None = ""
    thousands_comma: bool = False
    low: float | None = None
    high: float | None = None
    part: Part | None = None
    origin: int | None = None

    @property
    def stored_name(self) -> str:
        """Return a name that tells the parts of a date apart, such as `admitted.week_sin`."""
        return f"{self.name}.{self.part}" if self.part else self.name

    def describe(self) -> str:
        """Return the column's kind in words, for the report and the model card."""
        if self.kind == "empty":
            return "empty in the training file, so it has no effect"
        if self.kind == "category":
            shown = ", ".join(name or "(empty)" for name in self.categories[:5])
            more = ", ..." if len(self.categories) > 5 else ""
            return f"categories ({len(self.categories):,}): {shown}{more}"
        if self.low is None or self.high is None:
            return "numbers"
        if self.unit == "%":
            return f"percentages, from {100 * self.low:g}% to {100 * self.high:g}%"
        unit = f" in {self.unit}" if self.unit else ""
        return f"numbers{unit}, from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Schema:
    """A table's columns by their roles.

    Attributes:
        columns: in the order of the stored rows. There are none if the input is a `text` column.
        left_out: for each column that is not used, the reason.
        time: the column in whose order the rows are split. It may be an input too.
        dates: the format of each column of dates that is read, by its name.
    """

    label: str
    columns: list[Column]
    text: str | None = None
    group: str | None = None
    label_type: LabelType = "text"
    decimal_comma: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    time: str | None = None
    dates: dict[str, DateFormat] = field(default_factory=dict)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        columns = [Column(**column) for column in values["columns"]]
        dates = {name: DateFormat(**form) for name, form in values.get("dates", {}).items()}
        return replace(cls(**values), columns=columns, dates=dates)

    @property
    def inputs(self) -> list[Column]:
        """Return one stored column for each of the file's columns that the network takes."""
        return [column for column in self.columns if column.part in (None, "days")]

    @property
    def input_names(self) -> list[str]:
        return [self.text] if self.text else [column.name for column in self.inputs]

    def describe(self) -> list[tuple[str, str]]:
        """Return each column's name, and how it is read."""
        roles = {self.label: "the label", self.group: "the group", self.text: "the text"}
        described = [
            *((name, role) for name, role in roles.items() if name),
            *((column.name, self._describe_input(column)) for column in self.inputs),
            *(
                (name, f"{'not an input' if name == self.time else 'not used'}: {reason}")
                for name, reason in self.left_out.items()
            ),
        ]
        return [
            (name, f"the time that orders the splits; {text}" if name == self.time else text)
            for name, text in described
        ]

    def _describe_input(self, column: Column) -> str:
        if not column.part or column.kind == "empty":
            return column.describe()
        form = self.dates[column.name]
        parts = [other.part or "" for other in self.columns if other.name == column.name]
        cycles = [
            word for cycle, word in CYCLES.items() if {f"{cycle}_sin", f"{cycle}_cos"} & {*parts}
        ]
        kind = form.describe() if form.order or not form.has_day else "dates"
        text = f"{kind}, from {form.span(column)}{' in UTC' if form.has_zone else ''}"
        return f"{text}, with their {listed(cycles)}" if cycles and form.has_day else text
