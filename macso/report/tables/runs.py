"""Tables of the runs behind the scores: their cost, their selection, and the paper's."""

import pandas as pd

from macso.config.views import View
from macso.evaluation.metrics import CLASSWISE, METRICS, Unit
from macso.report.tables.formats import Number, Row, Sheet
from macso.report.tables.scores import PRICES, PRICES_SAID, name_of, prices
from macso.summary.published import numbers
from macso.summary.results import Outcome, Results

CRITERIA = {"nll": "Validation NLL", "scaled-nll": "Scaled validation NLL"}
COSTS = {
    "epoch_seconds": Unit("Epoch", "s"),
    "memory_bytes": Unit("Peak memory", "MB", 1e-6, 0),
    "gpu_memory_bytes": Unit("Peak GPU memory", "MB", 1e-6, 0),
}


def cost(results: Results, view: View) -> Sheet:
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
            rows.append([*row, *prices(outcome), ", ".join(outcome.devices)])
    headings = [h for n in names for h in (COSTS[n].heading, f"{COSTS[n].name} over first (%)")]
    caption = (
        "Cost of the selected runs, beside the first method of each data set. An epoch includes "
        "its validation. Whatever else the machine was doing counts too. "
        f"{PRICES_SAID} An ensemble's times and memory go by its first member."
    )
    return Sheet(caption, ["Data set", "Method", *headings, *PRICES, "Device"], rows)


def _selected(outcome: Outcome, usual: str | None) -> Row:
    search = outcome.summary.search
    if not search.ranking:
        return ["none", "", "", "", "", outcome.seeds_text(0)]
    notes = [] if outcome.entry.select == usual else [f"its score is {outcome.entry.select}"]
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
    outcomes = [outcome for group in results.shown(view).values() for outcome in group]
    rows: list[Row] = [
        [o.entry.dataset, name_of(o), *_selected(o, results.outline.select)] for o in outcomes
    ]
    header = [
        "Data set",
        "Method",
        "Selected",
        CRITERIA[str(results.outline.select)],
        "Settings ranked",
    ]
    caption = (
        "The settings with the lowest mean validation score over the search seeds. A search seed "
        "itself reports the settings that the other search seeds would choose."
    )
    return Sheet(caption, [*header, "Search seeds", "Kept epoch", "Notes"], rows)


def _ours(outcome: Outcome, row: dict[str, str]) -> tuple[pd.Series, Unit]:
    """Our values of what a published row gives."""
    if row["class"]:
        return outcome.by_class(row["calibrator"])[int(row["class"])], CLASSWISE
    if row["metric"] in COSTS:
        return outcome.cost(row["metric"]), COSTS[row["metric"]]
    values = outcome.by_seed(row["metric"], "test", row["calibrator"])
    return pd.Series(values), METRICS[row["metric"]].unit


def published(results: Results, view: View) -> Sheet:
    rows: list[Row] = []
    for outcome in (outcome for group in results.shown(view).values() for outcome in group):
        if not (outcome.runs and outcome.data.official):
            continue
        for row in numbers(outcome.entry.published, outcome.entry.label):
            ours, unit = _ours(outcome, row)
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
        "Ours beside the published figures of the paper's appendix, where the data is the whole "
        "official set. The difference is ours minus theirs, in their standard deviations. Their "
        "times and memory are of other hardware."
    )
    return Sheet(caption, [*header, "Table"], rows)
