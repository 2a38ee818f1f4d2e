"""The kinds of table."""

from collections.abc import Callable
from itertools import product

import pandas as pd

from macso.config.schema import View
from macso.evaluation.calibrators import RAW, with_calibrator
from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS, Unit
from macso.files import slug
from macso.report import outputs
from macso.report.formats import Number, Sheet, write_sheet
from macso.report.published import numbers
from macso.report.results import SPLITS, Outcome, Results
from macso.report.statistics import among_best
from macso.words import listed

Row = list[Number | str]
COSTS = {
    "epoch_seconds": Unit("Epoch", "s"),
    "memory_bytes": Unit("Peak memory", "MB", 1e-6, 0),
    "gpu_memory_bytes": Unit("Peak GPU memory", "MB", 1e-6, 0),
}


def metrics(results: Results, view: View) -> Sheet:
    header, rows = ["Data set", "Method", "Seeds"], []
    for metric in view.metrics:
        header.append(METRICS[metric].unit.heading)
        if metric in FLOORS:
            header.append(f"{METRICS[metric].unit.name} floor")
    caption = (
        f"Mean ± sd over seeds on the {SPLITS[view.split]}. "
        "Bold marks the best of a data set and all that cannot be told from it. A floor is what a "
        "perfectly calibrated model would score, in the same unit."
    )
    calibrators = [c for c in view.calibrators if c in (RAW, *results.outline.calibrators)]
    for dataset, outcomes in results.shown(view).items():
        if view.split == "shift":
            outcomes = [outcome for outcome in outcomes if outcome.entry.shifted]
            if names := max((outcome.corruptions for outcome in outcomes), default=[]):
                caption += f" {dataset} is a mean over all severities of {', '.join(names)}."
        if useless := [outcome.title for outcome in outcomes if outcome.learnt_nothing]:
            caption += f" On {dataset}, runs of {listed(useless)} learnt nothing."
        rows += _rivals(list(product(outcomes, calibrators)), view)
    return Sheet(caption, header, rows)


def _rivals(lines: list[tuple[Outcome, str]], view: View) -> list[Row]:
    """A row for each experiment and calibrator of one data set."""
    rows: list[Row] = []
    for outcome, calibrator in lines:
        seeds = outcome.seeds_text(len(outcome.by_seed("nll", view.split, calibrator)))
        rows.append([outcome.entry.dataset, with_calibrator(outcome.title, calibrator), seeds])
    for name in view.metrics:
        metric = METRICS[name]
        values = [outcome.by_seed(name, view.split, c).to_dict() for outcome, c in lines]
        useful: list[dict[int, float]] = [
            {} if o.learnt_nothing else x for (o, _), x in zip(lines, values, strict=True)
        ]
        marks = among_best(useful, metric.higher_is_better)
        for row, found, bold in zip(rows, values, marks, strict=True):
            row.append(Number.of(found.values(), metric.unit, bold))
        if name in FLOORS:
            for row, (outcome, calibrator) in zip(rows, lines, strict=True):
                floors = outcome.by_seed(FLOORS[name], view.split, calibrator)
                row.append(Number.of([floors.mean()], metric.unit) if len(floors) else "")
    return rows


def classwise(results: Results, view: View) -> Sheet:
    groups, rows = results.shown(view), list[Row]()
    titles = list(dict.fromkeys(o.title for outcomes in groups.values() for o in outcomes))
    for dataset, outcomes in groups.items():
        finished = [outcome for outcome in outcomes if outcome.runs]
        if not finished:
            continue
        errors = {outcome.title: outcome.by_class(view.calibrators[0]) for outcome in finished}
        data = finished[0].data
        for k, name in enumerate(data["classes"]):
            values = [Number.of(errors[t][k], CLASSWISE) if t in errors else "" for t in titles]
            counts = [Number(data["counts"][split][k], digits=0) for split in ("test", "train")]
            rows.append([dataset, name, *values, *counts])
    caption = f"{CLASSWISE.heading} on the test set, mean ± sd over seeds. Counts are one seed's."
    return Sheet(caption, ["Data set", "Class", *titles, "Test rows", "Training rows"], rows)


def _cost(outcome: Outcome, name: str) -> pd.Series:
    return pd.Series([run.record["cost"][name] for run in outcome.runs], dtype=float).dropna()


def cost(results: Results, view: View) -> Sheet:
    names = [name for name in COSTS if any(len(_cost(o, name)) for o in results.outcomes.values())]
    rows = []
    for dataset, outcomes in results.shown(view).items():
        finished = [outcome for outcome in outcomes if outcome.runs]
        for outcome in finished:
            row: Row = [dataset, outcome.title]
            for name in names:
                values = _cost(outcome, name)
                extra = 100 * (values.mean() / _cost(finished[0], name).mean() - 1)
                row.append(Number.of(values, COSTS[name]))
                row.append("" if pd.isna(extra) else Number(extra, digits=1))
            devices = {run.record["cost"]["device"] for run in outcome.runs}
            rows.append([*row, ", ".join(sorted(devices))])
    headings = [h for n in names for h in (COSTS[n].heading, f"{COSTS[n].name} over first (%)")]
    caption = (
        "Cost of the selected runs, beside the first method of each data set. An epoch includes "
        "its validation. Whatever else the machine was doing counts too."
    )
    return Sheet(caption, ["Data set", "Method", *headings, "Device"], rows)


def _selected(outcome: Outcome) -> Row:
    summary = outcome.summary
    if not summary.ranking:
        return ["none", "", "", "", "", outcome.seeds_text(0)]
    notes = []
    if summary.edges:
        notes.append(f"at the grid's edge: {', '.join(summary.edges)}")
    if summary.search_diverged:
        notes.append(f"{summary.search_diverged} of its runs diverged")
    if not summary.search_complete:
        notes.append("the search is unfinished")
    settings, score = summary.ranking[0]
    return [
        settings or "no grid",
        Number(score, digits=3),
        f"{len(summary.ranking)} of {outcome.entry.candidates}",
        Number(summary.search_seeds, digits=0),
        Number.of([run.record["epoch"] for run in outcome.runs], Unit("", digits=0)),
        "; ".join(notes),
    ]


def selection(results: Results, view: View) -> Sheet:
    outcomes = [outcome for group in results.shown(view).values() for outcome in group]
    rows: list[Row] = [[o.entry.dataset, o.title, *_selected(o)] for o in outcomes]
    header = ["Data set", "Method", "Selected", "Validation NLL", "Settings ranked"]
    caption = (
        "The settings with the lowest mean validation NLL. Each run keeps its most accurate epoch."
    )
    return Sheet(caption, [*header, "Search seeds", "Kept epoch", "Notes"], rows)


def _ours(outcome: Outcome, row: dict[str, str]) -> tuple[pd.Series, Unit]:
    """Our values of what a published row gives."""
    if row["class"]:
        return outcome.by_class(row["calibrator"])[int(row["class"])], CLASSWISE
    if row["metric"] in COSTS:
        return _cost(outcome, row["metric"]), COSTS[row["metric"]]
    return outcome.by_seed(row["metric"], "test", row["calibrator"]), METRICS[row["metric"]].unit


def published(results: Results, view: View) -> Sheet:
    rows: list[Row] = []
    for outcome in (outcome for group in results.shown(view).values() for outcome in group):
        if not (outcome.runs and outcome.data["official"]):
            continue
        for row in numbers(outcome.entry.published, outcome.title):
            ours, unit = _ours(outcome, row)
            if ours.empty:
                continue
            mean, sd = float(row["mean"]), float(row["sd"] or 0)
            rows.append(
                [
                    outcome.entry.dataset,
                    with_calibrator(outcome.title, row["calibrator"]),
                    f"{unit.heading}, class {row['class']}" if row["class"] else unit.heading,
                    outcome.seeds_text(len(ours)),
                    Number.of(ours, unit),
                    Number(mean * unit.scale, sd * unit.scale or None, unit.digits),
                    Number((ours.mean() - mean) / sd, digits=1) if sd else "",
                    row["table"],
                ]
            )
    header = ["Data set", "Method", "Metric", "Seeds", "Ours", "Published", "Difference (sd)"]
    caption = (
        "Ours beside the published figures of the paper's appendix, where the data is the whole "
        "official set. The difference is ours minus theirs, in their standard deviations. Their "
        "times and memory are of other hardware."
    )
    return Sheet(caption, [*header, "Table"], rows)


KINDS: dict[str, Callable[[Results, View], Sheet]] = {
    kind.__name__: kind for kind in (metrics, classwise, cost, selection, published)
}


def sheets(results: Results) -> dict[str, Sheet]:
    views = outputs.tables_of(results.outline)
    return {name: KINDS[view.kind](results, view) for name, view in views.items()}


def write_tables(results: Results) -> None:
    for name, sheet in sheets(results).items():
        write_sheet(sheet, results.folder / "tables" / slug(name))
