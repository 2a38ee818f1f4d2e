"""Tables of the metrics. Bold is a verdict of comparisons.csv, so the two cannot disagree."""

from collections.abc import Iterable
from itertools import product
from math import isnan
from statistics import fmean

from macso.config.views import View
from macso.evaluation.calibrators import RAW, SCALED, calibrator_named, with_calibrator
from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS, OOD_METRICS, TAIL_METRICS
from macso.report.tables.formats import Name, Number, Row, Sheet
from macso.summary.results import SPLITS, Outcome, Results
from macso.system.phrases import listed

PRICES = ["Training (s)", "Passes"]
PRICES_SAID = (
    "Training is one seed's, without the search, with each epoch counted by its fastest seed. "
    "Times are left out where runs shared a GPU. Passes are the networks in a prediction."
)


def name_of(outcome: Outcome, calibrator: str = RAW) -> Name:
    label, title = outcome.entry.label, outcome.entry.title
    return Name(with_calibrator(label, calibrator), with_calibrator(title, calibrator))


def _score(
    results: Results, outcome: Outcome, metric: str, split: str, calibrator: str
) -> Number | str:
    verdict = results.verdict(outcome.entry, metric, split, calibrator)
    return Number.of(
        outcome.by_seed(metric, split, calibrator).values(), results.metrics[metric].unit, verdict
    )


def _floor(outcome: Outcome, metric: str, split: str, calibrator: str) -> Number | str:
    floors = outcome.by_seed(FLOORS[metric], split, calibrator)
    return Number.of([fmean(floors.values())], METRICS[metric].unit) if len(floors) else ""


def prices(outcome: Outcome) -> Row:
    pairs = (outcome.training_seconds, 1), (outcome.passes, 0)
    return ["" if isnan(value) else Number(value, digits=digits) for value, digits in pairs]


def _seeds(outcome: Outcome, split: str, calibrator: str = RAW) -> str:
    return outcome.seeds_text(len(outcome.by_seed("nll", split, calibrator)))


def _shown(results: Results, view: View) -> dict[str, list[Outcome]]:
    groups = {
        dataset: [o for o in outcomes if view.split != "shift" or o.entry.shifted]
        for dataset, outcomes in results.shown(view).items()
    }
    return {dataset: outcomes for dataset, outcomes in groups.items() if outcomes}


def _calibrators(results: Results, wanted: Iterable[str]) -> list[str]:
    return [name for name in wanted if name in (RAW, *results.outline.calibrators)]


def _caption(results: Results, view: View, *more: str) -> str:
    sentences = [f"Mean ± sd over seeds on the {SPLITS[view.split]}."]
    if view.split != "val":
        sentences.append(
            f"Bold is better than {results.baseline_title} with the same calibrator, by a verdict."
        )
    sentences += more
    for dataset, outcomes in _shown(results, view).items():
        corruptions = max(outcome.corruptions for outcome in outcomes)
        if view.split == "shift" and corruptions:
            sentences.append(
                f"{dataset} is a mean over all severities of {', '.join(corruptions)}."
            )
        if useless := [outcome.title for outcome in outcomes if outcome.learnt_nothing]:
            sentences.append(f"On {dataset}, runs of {listed(useless)} learnt nothing.")
    return " ".join(sentences)


def overview(results: Results, view: View) -> Sheet:
    """Each method as trained and after temperature scaling, side by side."""
    groups = _shown(results, view)
    outcomes = [outcome for group in groups.values() for outcome in group]
    header, above, columns = ["Data set", "Method", "Seeds"], ["", "", ""], []
    for metric in view.metrics:
        heading = results.metrics[metric].unit.heading
        if SCALED in results.outline.calibrators and not results.ignores_scaling(
            metric, view.split
        ):
            columns += [(metric, RAW), (metric, SCALED)]
            header += ["raw", "scaled"]
            above += [heading, heading]
        else:
            columns.append((metric, RAW))
            header.append(heading)
            above.append("")
    rows: list[Row] = []
    for outcome in outcomes:
        scores = [_score(results, outcome, metric, view.split, c) for metric, c in columns]
        rows.append([outcome.entry.dataset, name_of(outcome), _seeds(outcome, view.split), *scores])
    said = ["Raw is as trained; scaled is after temperature scaling."] if any(above) else []
    if not all(isnan(outcome.passes) for outcome in outcomes):
        header += PRICES
        above += ["" for _ in PRICES]
        for row, outcome in zip(rows, outcomes, strict=True):
            row += prices(outcome)
        said.append(PRICES_SAID)
    return Sheet(_caption(results, view, *said), header, rows, above if any(above) else None)


def datasets(results: Results, view: View) -> Sheet:
    """A row for each method and a group of columns for each data set, as papers print it."""
    groups = _shown(results, view)
    found = {(o.entry.dataset, o.entry.label): o for group in groups.values() for o in group}
    methods = {outcome.entry.label: outcome for outcome in found.values()}
    columns, rows = list(product(groups, view.metrics)), []
    for label, calibrator in product(methods, _calibrators(results, view.calibrators)):
        row: Row = [name_of(methods[label], calibrator)]
        for dataset, metric in columns:
            outcome = found.get((dataset, label))
            row.append(_score(results, outcome, metric, view.split, calibrator) if outcome else "")
        rows.append(row)
    header = ["Method", *(results.metrics[metric].unit.heading for _, metric in columns)]
    short = [o for o in found.values() if len(o.by_seed("nll", view.split)) < o.entry.seeds]
    gaps = [f"Seeds of {o.title} on {o.entry.dataset}: {_seeds(o, view.split)}." for o in short]
    above = ["", *(dataset for dataset, _ in columns)]
    return Sheet(_caption(results, view, *gaps), header, rows, above)


def metrics(results: Results, view: View) -> Sheet:
    header, rows = ["Data set", "Method", "Seeds"], []
    for metric in view.metrics:
        header.append(results.metrics[metric].unit.heading)
        if metric in FLOORS:
            header.append(f"{results.metrics[metric].unit.name} floor")
    calibrators = _calibrators(results, view.calibrators)
    for dataset, outcomes in _shown(results, view).items():
        for outcome, calibrator in product(outcomes, calibrators):
            row: Row = [
                dataset,
                name_of(outcome, calibrator),
                _seeds(outcome, view.split, calibrator),
            ]
            for metric in view.metrics:
                row.append(_score(results, outcome, metric, view.split, calibrator))
                if metric in FLOORS:
                    row.append(_floor(outcome, metric, view.split, calibrator))
            rows.append(row)
    said = []
    if set(view.metrics) & set(FLOORS):
        said.append("A floor is what a perfectly calibrated model would score, in the same unit.")
    if set(view.metrics) & set(TAIL_METRICS):
        said.append("Rows count as rare if their true class is in the rarer half of the classes.")
    return Sheet(_caption(results, view, *said), header, rows)


def ood(results: Results, view: View) -> Sheet:
    """A group of columns for each OOD set, and one for their mean, which the verdicts are of."""
    outcomes = [o for group in results.shown(view).values() for o in group if o.entry.has_ood]
    sets = list(dict.fromkeys(name for outcome in outcomes for name in outcome.sets("ood")))
    apart = list(product(sets, OOD_METRICS)) if len(sets) > 1 else []
    rows: list[Row] = []
    for outcome, calibrator in product(outcomes, _calibrators(results, view.calibrators)):
        seeds = outcome.seeds_text(len(outcome.by_seed("ood_auroc", "ood", calibrator)))
        row: Row = [outcome.entry.dataset, name_of(outcome, calibrator), seeds]
        row += [_score(results, outcome, metric, "ood", calibrator) for metric in OOD_METRICS]
        for name, metric in apart:
            values = outcome.on_ood_set(name, metric, calibrator)
            row.append(Number.of(values, OOD_METRICS[metric].unit))
        rows.append(row)
    columns = [*product(sets if len(sets) == 1 else ["Mean"], OOD_METRICS), *apart]
    header = ["Data set", "Method", "Seeds", *(OOD_METRICS[m].unit.heading for _, m in columns)]
    caption = (
        "How well confidence tells the test set from OOD inputs, mean ± sd over seeds. FPR95 is "
        "the share of test inputs that are flagged where 95% of the OOD inputs are. Bold is better "
        f"than {results.baseline_title} with the same calibrator, by a verdict."
    )
    return Sheet(caption, header, rows, ["", "", "", *(name for name, _ in columns)])


def classwise(results: Results, view: View) -> Sheet:
    groups, rows, calibrator = results.shown(view), list[Row](), view.calibrators[0]
    names = list(dict.fromkeys(name_of(o) for outcomes in groups.values() for o in outcomes))
    for dataset, outcomes in groups.items():
        finished = [outcome for outcome in outcomes if outcome.runs]
        if not finished:
            continue
        errors = {name_of(outcome): outcome.by_class(calibrator) for outcome in finished}
        data = finished[0].data
        for k, label in enumerate(data.classes):
            values = [Number.of(errors[n][k], CLASSWISE) if n in errors else "" for n in names]
            counts = [Number(data.counts[split][k], digits=0) for split in ("test", "train")]
            rows.append([dataset, label, *values, *counts])
    after = "" if calibrator == RAW else f" after {calibrator_named(calibrator).title} calibration"
    caption = (
        f"{CLASSWISE.heading} on the test set{after}, mean ± sd over seeds. Counts are one seed's."
    )
    return Sheet(caption, ["Data set", "Class", *names, "Test rows", "Training rows"], rows)
