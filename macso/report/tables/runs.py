"""Tables about the runs behind the scores.

They show what the runs cost, which hyperparameters were selected, and how close the scores are to
the paper's.
"""

import pandas as pd

from macso.config.views import View
from macso.evaluation.metrics import CLASSWISE, METRICS, Unit
from macso.report.tables.formats import Number, Row, Sheet
from macso.report.tables.scores import COST_COLUMNS, COST_NOTE, cost_cells, name_of, outcomes_of
from macso.summary.published import numbers
from macso.summary.results import Outcome, Results

CRITERIA = {"nll": "Validation NLL", "scaled-nll": "Scaled validation NLL"}
COSTS = {
    "epoch_seconds": Unit("Epoch", "s"),
    "memory_bytes": Unit("Peak memory", "MB", 1e-6, 0),
    "gpu_memory_bytes": Unit("Peak GPU memory", "MB", 1e-6, 0),
}


def cost(results: Results, view: View) -> Sheet:
    """Return a table of each method's time and memory, beside those of the first method."""
    names = [name for name in COSTS if any(len(o.cost(name)) for o in results.outcomes.values())]
    rows = []
    for dataset, outcomes in results.shown(view).items():
        finished = [outcome for outcome in outcomes if outcome.runs]
        for outcome in finished:
            row: Row = [dataset, name_of(outcome)]
            for name in names:
                values = outcome.cost(name)
                extra = 100 * (values.mean() / finished[0].cost(name).mean() - 1)
                row.append(Number.of(values, COSTS[name]))
                row.append("" if pd.isna(extra) else Number(extra, digits=1))
            rows.append([*row, *cost_cells(outcome), ", ".join(outcome.devices)])
    headings = [h for n in names for h in (COSTS[n].heading, f"{COSTS[n].name} over first (%)")]
    caption = (
        "Values show what the selected runs cost, and how much more that is than for each data "
        "set's first method. An epoch includes its validation. Other work on the machine adds to "
        f"the times. {COST_NOTE} An ensemble's times and memory are measured on its first member."
    )
    return Sheet(caption, ["Data set", "Method", *headings, *COST_COLUMNS, "Device"], rows)


def _search_cells(outcome: Outcome, usual_criterion: str | None) -> Row:
    """Return the cells that describe an experiment's hyperparameter search."""
    search, criterion = outcome.summary.search, outcome.entry.select
    if not search.ranking:
        return ["none", "", "", "", "", outcome.seeds_text(0)]
    notes = [] if criterion == usual_criterion else [f"its score is {criterion}"]
    if search.edges:
        notes.append(f"at the grid's edge: {', '.join(search.edges)}")
    if search.diverged:
        notes.append(f"{search.diverged} of its runs diverged")
    notes += [f"seed {seed} reports {label}" for seed, label in search.otherwise.items()]
    if not search.complete:
        notes.append("the search is unfinished")
    settings, score = search.ranking[0]
    return [
        settings or "no grid",
        Number(score, digits=3),
        f"{len(search.ranking)} of {outcome.entry.candidates}",
        Number(search.seeds, digits=0),
        Number.of([record.epoch or 0 for record in outcome.records], Unit("", digits=0)),
        "; ".join(notes),
    ]


def selection(results: Results, view: View) -> Sheet:
    """Return a table of the hyperparameters that each experiment's search selected."""
    criterion, rows = results.outline.select, []
    for outcome in (o for o in outcomes_of(results, view) if not o.entry.reference):
        rows.append([outcome.entry.dataset, name_of(outcome), *_search_cells(outcome, criterion)])
    header = ["Data set", "Method", "Selected", CRITERIA[str(criterion)], "Settings ranked"]
    caption = (
        "The selected settings have the lowest mean validation score over the search seeds. A "
        "seed that ran the search is scored with the settings that were best on the other seeds."
    )
    return Sheet(caption, [*header, "Search seeds", "Kept epoch", "Notes"], rows)


def _our_values(outcome: Outcome, row: dict[str, str]) -> tuple[pd.Series, Unit]:
    """Return each seed's value of the quantity in a row of published.csv, and its unit."""
    if row["class"]:
        return outcome.by_class(row["calibrator"])[int(row["class"])], CLASSWISE
    if row["metric"] in COSTS:
        return outcome.cost(row["metric"]), COSTS[row["metric"]]
    values = outcome.by_seed(row["metric"], "test", row["calibrator"])
    return pd.Series(values), METRICS[row["metric"]].unit


def published(results: Results, view: View) -> Sheet:
    """Return a table of the study's scores beside the paper's."""
    rows: list[Row] = []
    for outcome in (o for o in outcomes_of(results, view) if o.runs and o.data.official):
        for row in numbers(outcome.entry.published, outcome.entry.label):
            ours, unit = _our_values(outcome, row)
            if ours.empty:
                continue
            mean, sd = float(row["mean"]), float(row["sd"] or 0)
            rows.append(
                [
                    outcome.entry.dataset,
                    name_of(outcome, row["calibrator"]),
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
        "Our values stand beside those in the paper's appendix, for data sets that are complete "
        "and official. The difference is ours minus the paper's, in the paper's standard "
        "deviations, so near 0 means agreement. The paper measured costs on other hardware."
    )
    return Sheet(caption, [*header, "Table"], rows)
