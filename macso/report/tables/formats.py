"""The contents of a table, and how they are written as CSV, Markdown and LaTeX.

Users choose the names of methods, data sets and classes. Every format escapes those names, so that
a name is never read as a formula, markup or a command.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean

from macso.evaluation.assessment import Estimate
from macso.evaluation.metrics import Unit
from macso.system.files import write_csv, write_text

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row, LaTeX would read these as options of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "\n": " ",
}


@dataclass(frozen=True)
class Number:
    """A cell that holds a number, perhaps with a standard deviation over seeds or an interval."""

    mean: float
    sd: float | None = None
    digits: int = 2
    verdict: str | None = None  # against the baseline
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, values: Iterable[float], unit: Unit, verdict: str | None = None) -> "Number | str":
        """Return the mean and standard deviation of values in a unit, or "" if there are none."""
        scaled = [value * unit.scale for value in values]
        if not scaled:
            return ""
        mean, freedom = fmean(scaled), len(scaled) - 1
        # Unlike `statistics.stdev`, this accepts infinite values.
        sd = math.dist(scaled, [mean] * len(scaled)) / math.sqrt(freedom) if freedom else None
        return cls(mean, sd, unit.digits, verdict)

    @classmethod
    def estimated(cls, estimate: Estimate | None, unit: Unit) -> "Number | str":
        """Return a value with its interval in a unit, or "" if there is none."""
        if estimate is None:
            return ""
        interval = estimate.low * unit.scale, estimate.high * unit.scale
        return cls(estimate.value * unit.scale, digits=unit.digits, interval=interval)

    def _rounded(self, value: float) -> str:
        return f"{value:z.{self.digits}f}" if abs(value) < 1e9 else f"{value:.1e}"

    @property
    def value_text(self) -> str:
        return " ± ".join(self._rounded(x) for x in (self.mean, self.sd) if x is not None)

    @property
    def interval_text(self) -> str:
        return " to ".join(map(self._rounded, self.interval or ()))

    @property
    def companions(self) -> dict[str, float]:
        """Return the numbers that go with the value, by the ending of their column in CSV."""
        found = {} if self.sd is None else {"sd": self.sd}
        return found | dict(zip(("low", "high"), self.interval or (), strict=False))

    def __str__(self) -> str:
        return f"{self.value_text} ({self.interval_text})" if self.interval else self.value_text


@dataclass(frozen=True)
class Name:
    """A cell that names a method.

    CSV is for programs, so it has the label from the config. The other formats have the title.
    """

    label: str
    title: str

    def __str__(self) -> str:
        return self.title


Cell = Number | Name | str
Row = list[Cell]


@dataclass(frozen=True)
class Sheet:
    """The contents of a table, in no particular format."""

    caption: str
    header: Sequence[Name | str]
    rows: list[Row]
    above: list[str] | None = None  # for each column, the heading of its group, or ""

    @property
    def numeric(self) -> list[bool]:
        """Return, for each column, whether it holds numbers."""
        columns = zip(self.header, *self.rows, strict=True)
        return [any(isinstance(cell, Number) for cell in column) for column in columns]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Return the heading of each group of columns, and how many columns it spans."""
        return [(name, len(list(columns))) for name, columns in groupby(self.above or ())]

    @property
    def flat_header(self) -> Sequence[Name | str]:
        """Return the headings joined to their groups', for formats with one line of headings."""
        if not self.above:
            return self.header
        return [
            f"{group} {name}".strip() for group, name in zip(self.above, self.header, strict=True)
        ]


def _is_bold(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.verdict == "better"


def _csv_text(cell: Cell) -> str:
    if isinstance(cell, Number):
        return str(cell.mean) if isinstance(cell.mean, int) else f"{cell.mean:.6g}"
    return cell.label if isinstance(cell, Name) else cell


def _csv_rows(sheet: Sheet) -> list[Sequence[str]]:
    """Return the header and rows, with columns of their own for deviations and intervals."""
    columns = []
    for name, *cells in zip(sheet.flat_header, *sheet.rows, strict=True):
        columns.append([_csv_text(cell) for cell in (name, *cells)])
        companions = [cell.companions if isinstance(cell, Number) else {} for cell in cells]
        for ending in dict.fromkeys(ending for found in companions for ending in found):
            values = (f"{found[ending]:.6g}" if ending in found else "" for found in companions)
            columns.append([f"{_csv_text(name)} {ending}", *values])
    return list(zip(*columns, strict=True))


def markdown_text(cell: Cell) -> str:
    """Return a cell or a text with Markdown's special characters escaped."""
    plain = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(cell)).replace("\n", " ")
    return f"**{plain}**" if _is_bold(cell) else plain


def markdown(sheet: Sheet) -> str:
    """Return a table in Markdown, with its caption below it."""
    rule = ["--:" if numeric else "---" for numeric in sheet.numeric]
    rows = (sheet.flat_header, rule, *sheet.rows)
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in rows]
    return "\n".join([*lines, "", markdown_text(sheet.caption), ""])


def _latex_text(cell: Cell) -> str:
    plain = "".join(_LATEX.get(character, character) for character in str(cell))
    return f"\\textbf{{{plain}}}" if _is_bold(cell) else plain


def _latex_groups(sheet: Sheet) -> list[str]:
    """Return the lines that head and underline the groups of columns, if there are groups."""
    names, rules, first = [], [], 1
    for name, width in sheet.groups:
        names.append(f"\\multicolumn{{{width}}}{{c}}{{{_latex_text(name)}}}")
        if name:
            rules.append(f"\\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(names) + r" \\", " ".join(rules)] if names else []


def latex(sheet: Sheet) -> str:
    """Return a `tabular` for the booktabs package, with the caption in a comment above it."""
    header, *rows = (" & ".join(map(_latex_text, r)) + r" \\" for r in (sheet.header, *sheet.rows))
    columns = "".join("r" if numeric else "l" for numeric in sheet.numeric)
    top = [f"% {_latex_text(sheet.caption)}", f"\\begin{{tabular}}{{{columns}}}", r"\toprule"]
    bottom = [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join([*top, *_latex_groups(sheet), header, r"\midrule", *rows, *bottom])


def write_sheet(sheet: Sheet, stem: Path) -> None:
    """Save a table in three files, whose names are `stem` with .csv, .md and .tex added."""
    header, *rows = _csv_rows(sheet)
    write_csv(Path(f"{stem}.csv"), header, rows)
    write_text(Path(f"{stem}.md"), markdown(sheet))
    write_text(Path(f"{stem}.tex"), latex(sheet))
