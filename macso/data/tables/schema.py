"""The schema of a table, which is learnt from its training file and applied to every other file."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

LabelType = Literal["text", "integer", "boolean"]


@dataclass(frozen=True)
class Column:
    """A column that the network takes.

    Attributes:
        kind: an `empty` column has no value in the training file, so its cells are never read.
        categories: a category is stored as its index in this list.
        missing: the category that stands for a missing value, however a later file spells that.
        unit: "%", a currency sign, or "" for plain numbers. It is None in models of 0.2.0.
        thousands_comma: whether the training file writes these numbers as in 1,200.
        low: the smallest number of the training data.
        high: the largest number of the training data.
    """

    name: str
    kind: Literal["number", "category", "empty"]
    categories: list[str] = field(default_factory=list)
    missing: str | None = None
    unit: str | None = ""
    thousands_comma: bool = False
    low: float | None = None
    high: float | None = None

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
    """

    label: str
    columns: list[Column]
    text: str | None = None
    group: str | None = None
    label_type: LabelType = "text"
    decimal_comma: bool = False
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        others = {name: value for name, value in values.items() if name != "columns"}
        return cls(columns=[Column(**column) for column in values["columns"]], **others)

    @property
    def input_names(self) -> list[str]:
        return [self.text] if self.text else [column.name for column in self.columns]

    def describe(self) -> list[tuple[str, str]]:
        """Return each column's name, and how it is read."""
        roles = {self.label: "the label", self.group: "the group", self.text: "the text"}
        return [
            *((name, role) for name, role in roles.items() if name),
            *((column.name, column.describe()) for column in self.columns),
            *((name, f"not used: {reason}") for name, reason in self.left_out.items()),
        ]
