"""Lays out what `macso score` found as plain text for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

from macso.conformal.cutoffs import fewest_rows
from macso.evaluation.assessment import Assessment, ClassScores, by_name
from macso.evaluation.calibrators import RAW, calibrator_named
from macso.evaluation.decisions import Decisions
from macso.evaluation.metrics import BUILT_IN_METRICS, FLOORS, METRICS, Unit
from macso.evaluation.set_metrics import SET_KINDS, SET_UNITS
from macso.evaluation.set_scores import SetCheck
from macso.evaluation.single_file import Findings
from macso.evaluation.stored import Scoring
from macso.predictions.base import Predictions
from macso.report.conclusions import conclusions, percent
from macso.report.tables.formats import Number, Row, Sheet
from macso.report.tables.risks import (
    IDEALS,
    count_cell,
    note_sentences,
    overall_sheet,
    subgroups_sheet,
)
from macso.system.phrases import counted

WIDTH = 100
SUBGROUP_COLUMNS = ("Subgroup", "Rows", "Events", "O:E", "Slope", "AUROC")  # that fit the width
DECISION_UNITS = {
    "sensitivity": Unit("Sensitivity", "%", 100),
    "specificity": Unit("Specificity", "%", 100),
    "ppv": Unit("Positive predictive value", "%", 100),
    "npv": Unit("Negative predictive value", "%", 100),
    "net_benefit": Unit("Net benefit", "%", 100),
}


def heading_of(calibrator: str) -> str:
    """Return what heads a calibrator's column, or its line in a figure."""
    if calibrator == RAW:
        return "raw"
    return calibrator_named(calibrator).title if ":" in calibrator else calibrator


def shown_assessments(found: Findings) -> dict[str, Assessment]:
    """Return the risks to show, by their headings. A chosen calibrator hides the others."""
    names = (RAW, found.choice.name) if found.choice else found.assessments
    return {heading_of(name): found.assessments[name] for name in names}


def leading_sections(found: Findings) -> list[str]:
    """Return the paragraphs and tables that come before the table of all metrics."""
    sections = []
    if raw := found.assessments.get(RAW):
        sections.append(_sentences(conclusions(raw)))
        sheet = overall_sheet(shown_assessments(found))
        sections.append(f"{_table(sheet)}\n{IDEALS}")
        if found.choice and found.choice.name != RAW:
            _, *others = conclusions(found.assessments[found.choice.name])
            changed = [text for text in others if text not in conclusions(raw)]
            if changed:
                sections.append(_sentences([f"After {heading_of(found.choice.name)}:", *changed]))
        if found.decisions:
            sections.append(_decisions(found.decisions))
        if raw.subgroups:
            sheet = subgroups_sheet(raw)
            named = [(name, scores.notes) for name, scores in by_name(raw.subgroups).items()]
            table = _table(sheet, [sheet.header.index(name) for name in SUBGROUP_COLUMNS])
            sections.append(_with_notes(table, note_sentences(named)))
    if found.subgroups:
        sections.append(_class_subgroups(found.subgroups))
    if found.shipped_sets:
        sections.append(_sentences(_shipped_sets(found.shipped_sets)))
    return sections


def _shipped_sets(found: SetCheck) -> list[str]:
    coverage = found.coverage
    sentences = [
        f"The model's conformal sets aim at a coverage of {100 * found.target:g}%. Here they cover "
        f"{coverage.value:.1%} ({coverage.low:.1%} to {coverage.high:.1%}), with {found.size:.2f} "
        f"classes on average, and {found.empty:.1%} of them are empty. A class's coverage misses "
        f"the aim by {100 * found.class_gap:.1f} points on average."
    ]
    if coverage.high < found.target:
        sentences.append(
            "That is clearly below the aim. Either these rows differ from the rows that set the "
            "cutoffs, or those rows were few and happened to be easy."
        )
    return sentences


def set_sections(found: Findings, coverage: float) -> list[str]:
    """Return the table of conformal sets, unless only the top confidences are known."""
    if not isinstance(found.test, Predictions):
        return []
    rows: list[Row] = [
        [
            kind.title if calibrator == RAW else f"{kind.title}, {heading_of(calibrator)}",
            *(Number.of([row.values[kind.metric(name)]], x) for name, x in SET_UNITS.items()),
        ]
        for calibrator, row in found.evaluation.on("test").items()
        for kind in SET_KINDS
        if kind.metric("size") in row.values
    ]
    title = f"Conformal sets for a coverage of {100 * coverage:g}%"
    if not rows:
        unit = "rows" if found.test.groups is None else "groups"
        return [f"{title} are not scored, since that takes {2 * fewest_rows(coverage):,} {unit}."]
    table = _table(Sheet("", ["Score", *(unit.heading for unit in SET_UNITS.values())], rows))
    return [f"{title}, where each half of these rows sets the other's cutoffs:\n{table}"]


def _sentences(sentences: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(text, WIDTH, subsequent_indent="  ") for text in sentences)


def _with_notes(table: str, notes: Sequence[str]) -> str:
    return f"{table}\n{_sentences(notes)}" if notes else table


def _table(sheet: Sheet, shown: Sequence[int] = ()) -> str:
    """Return a sheet's cells in aligned columns. ``shown`` picks columns by their indices."""
    rows = [[str(cell) or "-" for cell in row] for row in (sheet.header, *sheet.rows)]
    rows = [[row[index] for index in shown or range(len(row))] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def _decisions(found: Decisions) -> str:
    rows: list[Row] = [
        [unit.heading, Number.estimated(getattr(found, name), unit)]
        for name, unit in DECISION_UNITS.items()
    ]
    if found.treat_all is not None:
        rows.append(["  of treating all", Number(100 * found.treat_all)])
    title = (
        f"At its threshold of {percent(found.threshold)}, the model predicts "
        f"'{found.event_name}' for {counted(found.flagged, 'row')}."
    )
    table = _table(Sheet("", ["Score", "At the threshold"], rows))
    return _with_notes(f"{title}\n{table}", found.notes)


def _class_subgroups(subgroups: dict[str, dict[str, ClassScores]]) -> str:
    named = by_name(subgroups)
    units = {name: METRICS[name].unit for name in ("accuracy", "nll", "ece")}
    rows: list[Row] = []
    for name, scores in named.items():
        cells = [Number.estimated(getattr(scores, key), unit) for key, unit in units.items()]
        floor = Number.of([] if scores.ece_floor is None else [scores.ece_floor], units["ece"])
        rows.append([name, count_cell(scores.rows), *cells, floor])
    header = ["Subgroup", "Rows", *(unit.heading for unit in units.values()), "Noise floor"]
    notes = note_sentences((name, scores.notes) for name, scores in named.items())
    return _with_notes(_table(Sheet("", header, rows)), notes)


def describe(found: dict[str, Any], scoring: Scoring) -> str:
    """Return the scores as a table, with a row for each metric and a column for each calibrator."""
    columns = {RAW: found, **found.get("calibrated", {})}
    rows = [["", *map(heading_of, columns)]]
    for name, metric in (BUILT_IN_METRICS | scoring.own_metrics).items():
        unit = metric.unit
        for key, label in ((name, unit.heading), (FLOORS.get(name), "  noise floor")):
            if key in found:
                values, digits = (scores[key] for scores in columns.values()), unit.digits + 2
                texts = (
                    "undefined" if x is None else f"{x * unit.scale:.{digits}f}" for x in values
                )
                rows.append([label, *texts])
    classes = f"{len(found['classwise_ece'])} classes, " if "classwise_ece" in found else ""
    lines = [f"{found['rows']:,} rows, {classes}{found['bins']} bins"]
    width = max(len(label) for label, *_ in rows)
    lines += [label.ljust(width) + "".join(f" {v:>12}" for v in values) for label, *values in rows]
    if "temperature" in found:
        lines.append(f"The temperature is {found['temperature']:.5f}.")
    return "\n".join(lines + found["notes"])
