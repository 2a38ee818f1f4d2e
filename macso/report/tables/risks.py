"""Tables of the scores of a risk model, for a model's card and for `macso score`.

A study's tables in two_class.py share their columns. This module does not import pandas.
"""

from collections.abc import Iterable, Mapping

from macso.evaluation.assessment import Assessment, RiskScores, by_name
from macso.evaluation.metrics import METRICS, Unit
from macso.report.tables.formats import Number, Row, Sheet

# By their fields of `RiskScores`, in the order in which tables show them.
RISK_UNITS = {
    "observed": Unit("Observed", "%", 100),
    "mean_risk": Unit("Mean risk", "%", 100),
    "observed_to_expected": Unit("O:E"),
    "intercept": Unit("Intercept"),
    "slope": Unit("Slope"),
    "auroc": Unit("AUROC", digits=3),
    "average_precision": Unit("Average precision", digits=3),
    "nll": METRICS["nll"].unit,
    "brier": METRICS["brier"].unit,
}
RISK_HEADER = ["Rows", "Events", *(unit.heading for unit in RISK_UNITS.values())]
IDEALS = (
    "Each value has its 95% interval. Ideally, O:E and the slope are 1, and the intercept is 0."
)


def count_cell(count: int) -> Number:
    return Number(count, digits=0)


def risk_cells(scores: RiskScores) -> Row:
    """Return the cells under `RISK_HEADER`."""
    estimates = (Number.estimated(getattr(scores, name), unit) for name, unit in RISK_UNITS.items())
    return [count_cell(scores.rows), count_cell(scores.events), *estimates]


def note_sentences(notes: Iterable[tuple[str, list[str]]]) -> list[str]:
    """Return each note once, after the names of the rows or columns that it is about."""
    names: dict[str, list[str]] = {}
    for name, found in notes:
        for note in found:
            names.setdefault(note, []).append(name)
    return [f"{'; '.join(dict.fromkeys(about))}: {note}" for note, about in names.items()]


def overall_sheet(assessments: Mapping[str, Assessment]) -> Sheet:
    """Return a table with a row for each score, and a column for each named assessment."""
    event = next(iter(assessments.values())).event_name
    columns = [risk_cells(assessment) for assessment in assessments.values()]
    rows: list[Row] = [list(row) for row in zip(RISK_HEADER, *columns, strict=True)]
    notes = note_sentences((name, found.notes) for name, found in assessments.items())
    caption = " ".join([f"The event is '{event}'.", IDEALS, *notes])
    return Sheet(caption, ["Score", *assessments], rows)


def subgroups_sheet(assessment: Assessment) -> Sheet:
    """Return a table with a row for each subgroup. Without subgroups, it has no rows."""
    named = by_name(assessment.subgroups)
    rows: list[Row] = [[name, *risk_cells(scores)] for name, scores in named.items()]
    notes = note_sentences((name, scores.notes) for name, scores in named.items())
    caption = " ".join([f"The event is '{assessment.event_name}'.", IDEALS, *notes])
    return Sheet(caption, ["Subgroup", *RISK_HEADER], rows)
