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
    """A cell that holds a number, or a mean and standard deviation over seeds."""

    mean: float
    sd: float | None = None
    digits: int = 2
    verdict: str | None = None  # against the baseline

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

    def __str__(self) -> str:
        return " ± ".join(f"{x:.{self.digits}f}" for x in (self.mean, self.sd) if x is not None)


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
        return f"{cell.mean:.6g}"
    return cell.label if isinstance(cell, Name) else cell


def _csv_rows(sheet: Sheet) -> list[Sequence[str]]:
    """Return the header and rows, with each standard deviation in a column of its own."""
    columns = []
    for name, *cells in zip(sheet.flat_header, *sheet.rows, strict=True):
        columns.append([_csv_text(cell) for cell in (name, *cells)])
        sds = [cell.sd if isinstance(cell, Number) else None for cell in cells]
        if any(sd is not None for sd in sds):
            values = ("" if sd is None else f"{sd:.6g}" for sd in sds)
            columns.append([f"{_csv_text(name)} sd", *values])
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
