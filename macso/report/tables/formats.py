"""A table as CSV, Markdown and LaTeX. Users' text stays text in each."""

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
    **{character: f"{{{character}}}" for character in "[]*"},  # these would extend a line break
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
    mean: float
    sd: float | None = None
    digits: int = 2
    verdict: str | None = None  # against the baseline

    @classmethod
    def of(cls, values: Iterable[float], unit: Unit, verdict: str | None = None) -> "Number | str":
        scaled = [value * unit.scale for value in values]
        if not scaled:
            return ""
        mean, freedom = fmean(scaled), len(scaled) - 1
        sd = math.dist(scaled, [mean] * len(scaled)) / math.sqrt(freedom) if freedom else None
        return cls(mean, sd, unit.digits, verdict)

    def __str__(self) -> str:
        return " ± ".join(f"{x:.{self.digits}f}" for x in (self.mean, self.sd) if x is not None)


@dataclass(frozen=True)
class Name:
    """A method. Programs read CSV, which has the config's name; people read the rest."""

    label: str
    title: str

    def __str__(self) -> str:
        return self.title


Cell = Number | Name | str
Row = list[Cell]


@dataclass(frozen=True)
class Sheet:
    caption: str
    header: Sequence[Name | str]
    rows: list[Row]
    above: list[str] | None = None  # for each column, the group that it belongs to, or ""

    @property
    def numeric(self) -> list[bool]:
        columns = zip(self.header, *self.rows, strict=True)
        return [any(isinstance(cell, Number) for cell in column) for column in columns]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each group's name and width."""
        return [(name, len(list(columns))) for name, columns in groupby(self.above or ())]

    @property
    def flat_header(self) -> Sequence[Name | str]:
        """For formats that have one line of headings."""
        if not self.above:
            return self.header
        return [
            f"{group} {name}".strip() for group, name in zip(self.above, self.header, strict=True)
        ]


def _is_bold(cell: Cell) -> bool:
    return isinstance(cell, Number) and cell.verdict == "better"


def _for_programs(cell: Cell) -> str:
    if isinstance(cell, Number):
        return f"{cell.mean:.6g}"
    return cell.label if isinstance(cell, Name) else cell


def _split_numbers(sheet: Sheet) -> list[Sequence[str]]:
    """The header and rows, with each standard deviation in a column of its own."""
    columns = []
    for name, *cells in zip(sheet.flat_header, *sheet.rows, strict=True):
        columns.append([_for_programs(cell) for cell in (name, *cells)])
        sds = [cell.sd if isinstance(cell, Number) else None for cell in cells]
        if any(sd is not None for sd in sds):
            values = ("" if sd is None else f"{sd:.6g}" for sd in sds)
            columns.append([f"{_for_programs(name)} sd", *values])
    return list(zip(*columns, strict=True))


def markdown_text(cell: Cell) -> str:
    plain = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(cell)).replace("\n", " ")
    return f"**{plain}**" if _is_bold(cell) else plain


def markdown(sheet: Sheet) -> str:
    header, *rows = (
        " | ".join(map(markdown_text, row)) for row in (sheet.flat_header, *sheet.rows)
    )
    rule = " | ".join("--:" if numeric else "---" for numeric in sheet.numeric)
    return (
        "".join(f"| {line} |\n" for line in (header, rule, *rows))
        + f"\n{markdown_text(sheet.caption)}\n"
    )


def _latex_text(cell: Cell) -> str:
    plain = "".join(_LATEX.get(character, character) for character in str(cell))
    return f"\\textbf{{{plain}}}" if _is_bold(cell) else plain


def _latex_groups(sheet: Sheet) -> list[str]:
    names, rules, first = [], [], 1
    for name, width in sheet.groups:
        names.append(f"\\multicolumn{{{width}}}{{c}}{{{_latex_text(name)}}}")
        if name:
            rules.append(f"\\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(names) + r" \\", " ".join(rules)] if names else []


def latex(sheet: Sheet) -> str:
    header, *rows = (" & ".join(map(_latex_text, r)) + r" \\" for r in (sheet.header, *sheet.rows))
    columns = "".join("r" if numeric else "l" for numeric in sheet.numeric)
    top = [f"% {_latex_text(sheet.caption)}", f"\\begin{{tabular}}{{{columns}}}", r"\toprule"]
    bottom = [r"\bottomrule", r"\end{tabular}", ""]
    return "\n".join([*top, *_latex_groups(sheet), header, r"\midrule", *rows, *bottom])


def write_sheet(sheet: Sheet, stem: Path) -> None:
    header, *rows = _split_numbers(sheet)
    write_csv(Path(f"{stem}.csv"), header, rows)
    write_text(Path(f"{stem}.md"), markdown(sheet))
    write_text(Path(f"{stem}.tex"), latex(sheet))
