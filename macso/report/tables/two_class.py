"""A study's tables of the two-class view, and of the subgroups of its test rows."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from macso.config.views import View
from macso.evaluation.assessment import ClassScores, Estimate, RiskScores
from macso.evaluation.intervals import t_quantile
from macso.evaluation.metrics import METRICS, Unit
from macso.evaluation.risk_scores import NO_SLOPE
from macso.report.tables.formats import Cell, Number, Row, Sheet
from macso.report.tables.risks import RISK_UNITS, count_cell, note_sentences
from macso.report.tables.scores import name_of, outcomes_of
from macso.summary.results import Outcome, Results

UNITS = RISK_UNITS | {name: METRICS[name].unit for name in ("accuracy", "ece")}
FLOOR = Unit("ECE floor", "%", 100)
RANGES = {  # of the scores that are no shares from 0 to 1
    "observed_to_expected": (0, math.inf),
    "intercept": (-math.inf, math.inf),
    "slope": (-math.inf, math.inf),
    "nll": (0, math.inf),
    "brier": (0, 2),
}
FEWEST_SEEDS = 3  # whose spread is known well enough to enter an interval
OVER_SEEDS = (
    "Each value is the mean over seeds on the test set, with a 95% interval. The interval covers "
    f"the sampling of the rows, and with {FEWEST_SEEDS} or more seeds also that of the seeds."
)


class _Line(NamedTuple):
    """What one row of a table shows: an experiment under a calibrator, on some of the test rows."""

    outcome: Outcome
    calibrator: str
    subgroup: tuple[str, ...]  # a column and a value, or nothing for all test rows
    by_seed: Sequence[RiskScores | ClassScores]


def over_seeds(estimates: Sequence[Estimate], least: float = 0, most: float = 1) -> Estimate:
    """Return the mean of several seeds' estimates on the same test rows.

    The seeds share the error of those rows, so its reach is averaged and does not shrink. The
    uncertainty of the mean over seeds is independent of it, and is added in quadrature.
    """
    values = [estimate.value for estimate in estimates]
    mean, of_seeds = fmean(values), 0.0
    if len(values) >= FEWEST_SEEDS:
        of_seeds = t_quantile(len(values) - 1) * stdev(values) / math.sqrt(len(values))
    below = math.hypot(mean - fmean(estimate.low for estimate in estimates), of_seeds)
    above = math.hypot(fmean(estimate.high for estimate in estimates) - mean, of_seeds)
    return Estimate(mean, max(mean - below, least), min(mean + above, most))


def _cells(by_seed: Sequence[RiskScores | ClassScores]) -> dict[str, Cell]:
    """Return the cells of the scores, by heading. A score that some seed lacks is left blank."""
    first = by_seed[0]
    cells: dict[str, Cell] = {"Rows": count_cell(first.rows)}
    if isinstance(first, RiskScores):
        cells["Events"] = count_cell(first.events)
    for name in (name for name in vars(first) if name in UNITS):
        estimates = [getattr(scores, name) for scores in by_seed]
        mean = over_seeds(estimates, *RANGES.get(name, ())) if all(estimates) else None
        cells[UNITS[name].heading] = Number.estimated(mean, UNITS[name])
    if isinstance(first, ClassScores):
        floors = [x.ece_floor for x in by_seed if isinstance(x, ClassScores)]
        known = [floor for floor in floors if floor is not None]
        cells[FLOOR.heading] = Number.of([fmean(known)] if known else [], FLOOR)
    return cells


def _events(outcomes: list[Outcome]) -> list[str]:
    """Return the sentences that name the event, and whose event it is if there are several."""
    events = {
        outcome: next(iter(found.values())).event_name
        for outcome in outcomes
        if outcome.runs and (found := outcome.runs[0].assessments)
    }
    if len(set(events.values())) == 1:
        return [f"The event is '{events.popitem()[1]}'."]
    pairs = {(outcome.entry.dataset, name) for outcome, name in events.items()}
    by_dataset = len(pairs) == len(dict(pairs))
    return note_sentences(
        (
            o.entry.dataset if by_dataset else f"{o.entry.dataset}, {o.title}",
            [f"The event is '{x}'."],
        )
        for o, x in events.items()
    )


def _sheet(outcomes: list[Outcome], lines: list[_Line], subgroup_header: list[str]) -> Sheet:
    cells = [_cells(line.by_seed) for line in lines]
    header = list(dict.fromkeys(heading for row in cells for heading in row))
    rows: list[Row] = []
    notes = []
    for (outcome, calibrator, subgroup, by_seed), row in zip(lines, cells, strict=True):
        first: Row = [outcome.entry.dataset, name_of(outcome, calibrator), *subgroup]
        seeds = outcome.seeds_text(len(by_seed))
        rows.append([*first, seeds, *(row.get(heading, "") for heading in header)])
        for note in (note for scores in by_seed for note in scores.notes):
            about = " = ".join(subgroup) if subgroup and note != NO_SLOPE else outcome.title
            notes.append((about, [note]))
    caption = " ".join([*_events(outcomes), OVER_SEEDS, *note_sentences(notes)])
    return Sheet(caption, ["Data set", "Method", *subgroup_header, "Seeds", *header], rows)


def _assessed(outcomes: list[Outcome], view: View) -> Iterator[tuple[Outcome, str]]:
    """Yield each experiment with each calibrator of a table that its runs are assessed under."""
    for outcome in outcomes:
        for calibrator in view.calibrators if outcome.runs else ():
            if outcome.entry.is_constant and calibrator != view.calibrators[0]:
                continue
            if all(calibrator in (run.assessments or run.subgroups) for run in outcome.runs):
                yield outcome, calibrator


def two_class(results: Results, view: View) -> Sheet:
    """Return the scores of each method as a model of the event's risk."""
    outcomes = [o for o in outcomes_of(results, view) if o.entry.has_two_classes]
    lines = [
        _Line(outcome, calibrator, (), [run.assessments[calibrator] for run in outcome.runs])
        for outcome, calibrator in _assessed(outcomes, view)
    ]
    return _sheet(outcomes, lines, [])


def subgroups(results: Results, view: View) -> Sheet:
    """Return the scores of each method on each subgroup of the test rows."""
    outcomes = [outcome for outcome in outcomes_of(results, view) if outcome.entry.subgroups]
    lines = []
    for outcome, calibrator in _assessed(outcomes, view):
        by_seed = [
            run.assessments[calibrator].subgroups if run.assessments else run.subgroups[calibrator]
            for run in outcome.runs
        ]
        for column, by_value in by_seed[0].items() if all(by_seed) else ():
            for value in by_value:
                scores = [found[column][value] for found in by_seed]
                lines.append(_Line(outcome, calibrator, (column, value), scores))
    return _sheet(outcomes, lines, ["Column", "Subgroup"])
