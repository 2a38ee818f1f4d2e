"""The kinds of table. One with no rows is not made."""

from collections.abc import Callable
from statistics import fmean

from macso.config.schema import View
from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS, Unit
from macso.report.formats import Number, Sheet
from macso.report.outcomes import Outcome, shown
from macso.report.published import published
from macso.report.results import Results
from macso.report.statistics import among_best
from macso.report.units import AFTER, SPLITS, UNITS

Row = list[Number | str]
COSTS = {
    "epoch_seconds": Unit("Epoch", "s"),
    "memory_bytes": Unit("Peak memory", "MB", 1e-6, 0),
    "gpu_memory_bytes": Unit("Peak GPU memory", "MB", 1e-6, 0),
}


def metrics(results: Results, view: View) -> Sheet:
    header, rows, averaged = ["Data set", "Method", "Seeds"], [], []
    for metric in view.metrics:
        header += [UNITS[metric].heading] + [f"{UNITS[metric].name} floor"] * (metric in FLOORS)
    calibrators = [c for c in view.calibrators if c in ("none", *results.plan.study.calibrators)]
    for dataset, outcomes in shown(results.outcomes, view).items():
        outcomes = [o for o in outcomes if view.split != "shift" or o.cell.shifts]
        lines = [(outcome, calibrator) for outcome in outcomes for calibrator in calibrators]
        block: list[Row] = [
            [dataset, o.cell.title + AFTER[c], o.seeds_text(len(o.by_seed("nll", view.split, c)))]
            for o, c in lines
        ]
        for metric in view.metrics:
            unit, values = UNITS[metric], [o.by_seed(metric, view.split, c) for o, c in lines]
            marks = among_best(values, METRICS[metric].higher_is_better)
            for row, (outcome, c), found, bold in zip(block, lines, values, marks, strict=True):
                row.append(Number.of(found.values(), unit, bold))
                if metric in FLOORS:
                    floors = outcome.by_seed(FLOORS[metric], view.split, c).values()
                    row.append(Number.of([fmean(floors)] if floors else [], unit))
        rows += block
        if view.split == "shift" and (names := max((o.corruptions for o in outcomes), default=[])):
            averaged.append(f" {dataset} is a mean over all severities of {', '.join(names)}.")
    caption = (
        f"Mean ± sd over seeds on the {SPLITS[view.split]}. "
        "Bold marks the best of a data set and all that cannot be told from it. A floor is what a "
        "perfectly calibrated model would score, in the same unit."
    )
    return Sheet(caption + "".join(averaged), header, rows)


def classwise(results: Results, view: View) -> Sheet:
    groups, rows = shown(results.outcomes, view), list[Row]()
    titles = list(dict.fromkeys(o.cell.title for outcomes in groups.values() for o in outcomes))
    for dataset, outcomes in groups.items():
        errors = {o.cell.title: o.by_class(view.calibrators[0]) for o in outcomes}
        for data in [o.first.record["data"] for o in outcomes if o.seeds][:1]:
            for k, name in enumerate(data["classes"]):
                numbers = [Number.of([s[k] for s in errors.get(t, [])], CLASSWISE) for t in titles]
                counts = [Number(data["counts"][split][k], digits=0) for split in ("test", "train")]
                rows.append([dataset, name, *numbers, *counts])
    caption = f"{CLASSWISE.heading} on the test set, mean ± sd over seeds. Counts are one seed's."
    return Sheet(caption, ["Data set", "Class", *titles, "Test rows", "Training rows"], rows)


def cost(results: Results, view: View) -> Sheet:
    def measured(outcome: Outcome, name: str) -> list[float]:
        return [
            x for seed in outcome.seeds.values() if (x := seed.record["cost"][name]) is not None
        ]

    names = [name for name in COSTS if any(measured(o, name) for o in results.outcomes)]
    rows = []
    for dataset, outcomes in shown(results.outcomes, view).items():
        for outcome in (outcomes := [o for o in outcomes if o.seeds]):
            row: Row = [dataset, outcome.cell.title]
            for name in names:
                values, first = measured(outcome, name), measured(outcomes[0], name)
                extra = (
                    Number(100 * (fmean(values) / fmean(first) - 1), digits=1)
                    if values and first
                    else ""
                )
                row += [Number.of(values, COSTS[name]), extra]
            devices = {seed.record["cost"]["device"] for seed in outcome.seeds.values()}
            rows.append([*row, ", ".join(sorted(devices))])
    headings = [h for n in names for h in (COSTS[n].heading, f"{COSTS[n].name} over first (%)")]
    caption = (
        "Cost of the selected runs, beside the first method of each data set. An epoch includes "
        "its validation. Whatever else the machine was doing counts too."
    )
    return Sheet(caption, ["Data set", "Method", *headings, "Device"], rows)


def selection(results: Results, view: View) -> Sheet:
    rows: list[Row] = []
    for dataset, outcomes in shown(results.outcomes, view).items():
        for outcome in outcomes:
            cell, chosen = outcome.cell, outcome.selection
            if not (winner := chosen.winner):
                rows.append([dataset, cell.title, "none", *[""] * 4, outcome.seeds_text(0)])
                continue
            notes = [f"at the grid's edge: {', '.join(winner.edges)}"] * bool(winner.edges)
            notes += [f"{chosen.diverged} of its runs diverged"] * bool(chosen.diverged)
            notes += ["the search is unfinished"] * (not chosen.complete)
            epochs = [seed.record["epoch"] for seed in outcome.seeds.values()]
            rows.append(
                [
                    *(dataset, cell.title, winner.label or "no grid"),
                    Number(chosen.scores[0][1], digits=3),
                    f"{len(chosen.scores)} of {len(cell.candidates)}",
                    Number(chosen.seeds, digits=0),
                    Number.of(epochs, Unit("", digits=0)),
                    "; ".join(notes),
                ]
            )
    header = [
        "Selected",
        "Validation NLL",
        "Settings ranked",
        "Search seeds",
        "Kept epoch",
        "Notes",
    ]
    caption = (
        "The settings with the lowest mean validation NLL. Each run keeps its most accurate epoch."
    )
    return Sheet(caption, ["Data set", "Method", *header], rows)


KINDS: dict[str, Callable[[Results, View], Sheet]] = {
    kind.__name__: kind for kind in (metrics, classwise, cost, selection, published)
}
