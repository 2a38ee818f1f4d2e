"""A table as CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from macso.evaluation.metrics import Unit
from macso.files import write_csv, write_text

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
    bold: bool = False

    @classmethod
    def of(cls, values: Iterable[float], unit: Unit, bold: bool = False) -> "Number | str":
        if not (scaled := [value * unit.scale for value in values]):
            return ""
        return cls(fmean(scaled), stdev(scaled) if len(scaled) > 1 else None, unit.digits, bold)

    def __str__(self) -> str:
        return " ± ".join(f"{x:.{self.digits}f}" for x in (self.mean, self.sd) if x is not None)


@dataclass(frozen=True)
class Sheet:
    caption: str
    header: list[str]
    rows: list[list[Number | str]]

    @property
    def lines(self) -> list[Sequence[Number | str]]:
        return [self.header, *self.rows]

    @property
    def numeric(self) -> list[bool]:
        columns = zip(*self.lines, strict=True)
        return [any(isinstance(entry, Number) for entry in column) for column in columns]


def _split_numbers(sheet: Sheet) -> list[list[object]]:
    """The header and rows, with each standard deviation in a column of its own."""
    columns: list[list[object]] = []
    for name, *entries in zip(*sheet.lines, strict=True):
        columns.append([name, *(f"{e.mean:.6g}" if isinstance(e, Number) else e for e in entries)])
        sds = [getattr(entry, "sd", None) for entry in entries]
        if any(sd is not None for sd in sds):
            columns.append([f"{name} sd", *("" if sd is None else f"{sd:.6g}" for sd in sds)])
    return [list(row) for row in zip(*columns, strict=True)]


def markdown(sheet: Sheet) -> str:
    def text(entry: Number | str) -> str:
        plain = re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", str(entry)).replace("\n", " ")
        return f"**{plain}**" if getattr(entry, "bold", False) else plain

    header, *rows = (" | ".join(map(text, row)) for row in sheet.lines)
    rule = " | ".join("--:" if numeric else "---" for numeric in sheet.numeric)
    return "".join(f"| {line} |\n" for line in (header, rule, *rows)) + f"\n{text(sheet.caption)}\n"


def latex(sheet: Sheet) -> str:
    def text(entry: Number | str) -> str:
        plain = "".join(_LATEX.get(character, character) for character in str(entry))
        return f"\\textbf{{{plain}}}" if getattr(entry, "bold", False) else plain

    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in sheet.lines)
    columns = "".join("r" if numeric else "l" for numeric in sheet.numeric)
    lines = [f"% {text(sheet.caption)}", f"\\begin{{tabular}}{{{columns}}}", r"\toprule", header]
    return "\n".join([*lines, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def write_sheet(sheet: Sheet, stem: Path) -> None:
    header, *rows = _split_numbers(sheet)
    write_csv(Path(f"{stem}.csv"), list(map(str, header)), rows)
    write_text(Path(f"{stem}.md"), markdown(sheet))
    write_text(Path(f"{stem}.tex"), latex(sheet))
