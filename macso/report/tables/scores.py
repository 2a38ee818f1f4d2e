"""Tables of the metrics.

A value is bold if comparisons.csv has the verdict "better" for it. No test is repeated here, so a
table cannot disagree with the verdicts.
"""

from itertools import groupby, product
from math import isnan
from statistics import fmean

from macso.config.views import View
from macso.conformal.cutoffs import fewest_rows
from macso.evaluation.calibrators import RAW, SCALED, calibrator_named, with_calibrator
from macso.evaluation.metrics import CLASSWISE, FLOORS, METRICS, OOD_METRICS, TAIL_METRICS
from macso.evaluation.set_metrics import SET_KINDS, SET_UNITS, SetKind
from macso.report.tables.formats import Cell, Name, Number, Row, Sheet
from macso.summary.results import SPLITS, Outcome, Results
from macso.system.phrases import listed

FIRST_COLUMNS = ["Data set", "Method", "Seeds"]
COST_COLUMNS = ["Training (s)", "Passes"]
COST_NOTE = (
    "The training time is for one seed, without the search, and counts each epoch at its fastest. "
    "It is blank if runs shared a GPU. Passes counts the networks that one prediction runs."
)
BOLD_NOTE = "A bold value is significantly better than that of {} with the same calibrator."


def name_of(outcome: Outcome, calibrator: str = RAW) -> Name:
    """Return the cell that names an experiment's method, and its calibrator if it has one."""
    label, title = outcome.entry.label, outcome.entry.title
    return Name(with_calibrator(label, calibrator), with_calibrator(title, calibrator))


def cost_cells(outcome: Outcome) -> Row:
    """Return an experiment's cells in the `COST_COLUMNS`."""
    pairs = (outcome.training_seconds, 1), (outcome.passes, 0)
    return ["" if isnan(value) else Number(value, digits=digits) for value, digits in pairs]


def outcomes_of(results: Results, view: View) -> list[Outcome]:
    """Return the experiments that a table shows, one data set after another."""
    outcomes = [outcome for group in results.shown(view).values() for outcome in group]
    return [outcome for outcome in outcomes if view.split != "shift" or outcome.entry.shifted]


def _calibrators(results: Results, view: View) -> list[str]:
    """Return the calibrators that a table asks for and that the study has fitted."""
    return [name for name in view.calibrators if name in (RAW, *results.outline.calibrators)]


def _first_cells(outcome: Outcome, split: str, calibrator: str = RAW) -> Row:
    """Return an experiment's cells in the `FIRST_COLUMNS`."""
    seeds = outcome.by_seed("ood_auroc" if split == "ood" else "nll", split, calibrator)
    return [outcome.entry.dataset, name_of(outcome, calibrator), outcome.seeds_text(len(seeds))]


def _score(results: Results, outcome: Outcome, metric: str, split: str, calibrator: str) -> Cell:
    """Return a metric's mean and standard deviation, with its verdict against the baseline."""
    values = outcome.by_seed(metric, split, calibrator).values()
    verdict = results.verdict(outcome.entry, metric, split, calibrator)
    return Number.of(values, results.metrics[metric].unit, verdict)


def _floor(outcome: Outcome, metric: str, split: str, calibrator: str) -> Cell:
    """Return the mean over seeds of a metric's noise floor."""
    floors = outcome.by_seed(FLOORS[metric], split, calibrator)
    return Number.of([fmean(floors.values())], METRICS[metric].unit) if floors else ""


def _caption(results: Results, view: View, notes: list[str]) -> str:
    """Return the caption that tables of metrics share, with one table's own notes inside it."""
    sentences = [f"Values are the mean ± sd over seeds, on the {SPLITS[view.split]}."]
    if view.split != "val":
        sentences.append(BOLD_NOTE.format(results.baseline_title))
    sentences += notes
    for dataset, group in groupby(outcomes_of(results, view), lambda o: o.entry.dataset):
        outcomes = list(group)
        # The experiments of a data set share their corruptions, but an unfinished one lists none.
        corruptions = ", ".join(max(outcome.corruptions for outcome in outcomes))
        if view.split == "shift" and corruptions:
            sentences.append(f"On {dataset}, values average all severities of {corruptions}.")
        if useless := [o.title for o in outcomes if o.learnt_nothing and not o.entry.reference]:
            sentences.append(f"On {dataset}, runs of {listed(useless)} learnt nothing.")
    return " ".join(sentences)


def overview(results: Results, view: View) -> Sheet:
    """Return a table of each method as trained and after temperature scaling, with its cost."""
    header, above, columns = [*FIRST_COLUMNS], ["" for _ in FIRST_COLUMNS], []
    has_scaled = SCALED in results.outline.calibrators
    for metric in view.metrics:
        heading = results.metrics[metric].unit.heading
        if has_scaled and not results.ignores_scaling(metric, view.split):
            columns += [(metric, RAW), (metric, SCALED)]
            header += ["raw", "scaled"]
            above += [heading, heading]
        else:
            columns.append((metric, RAW))
            header.append(heading)
            above.append("")
    outcomes, rows = outcomes_of(results, view), []
    for outcome in outcomes:
        scores = [_score(results, outcome, metric, view.split, c) for metric, c in columns]
        rows.append(_first_cells(outcome, view.split) + scores)
    notes = ["Raw is as trained, and scaled is after temperature scaling."] if any(above) else []
    if any(outcome.records for outcome in outcomes):  # Costs are known only of runs trained here.
        header += COST_COLUMNS
        above += ["" for _ in COST_COLUMNS]
        rows = [row + cost_cells(outcome) for row, outcome in zip(rows, outcomes, strict=True)]
        notes.append(COST_NOTE)
    return Sheet(_caption(results, view, notes), header, rows, above if any(above) else None)


def datasets(results: Results, view: View) -> Sheet:
    """Return a table with a row for each method and a group of columns for each data set."""
    outcomes = {(o.entry.dataset, o.entry.label): o for o in outcomes_of(results, view)}
    methods = {label: outcome for (_, label), outcome in outcomes.items()}
    columns = list(product(dict.fromkeys(dataset for dataset, _ in outcomes), view.metrics))
    rows, notes = [], []
    for label, calibrator in product(methods, _calibrators(results, view)):
        row: Row = [name_of(methods[label], calibrator)]
        for dataset, metric in columns:
            outcome = outcomes.get((dataset, label))
            row.append(_score(results, outcome, metric, view.split, calibrator) if outcome else "")
        rows.append(row)
    # This table has no column for the number of seeds, so its caption names any that are missing.
    for (dataset, _), outcome in outcomes.items():
        seeds = len(outcome.by_seed("nll", view.split))
        if seeds < outcome.entry.seeds:
            count = outcome.seeds_text(seeds)
            notes.append(f"On {dataset}, the number of seeds of {outcome.title} is {count}.")
    header = ["Method", *(results.metrics[metric].unit.heading for _, metric in columns)]
    above = ["", *(dataset for dataset, _ in columns)]
    return Sheet(_caption(results, view, notes), header, rows, above)


def metrics(results: Results, view: View) -> Sheet:
    """Return a table of metrics, with a row for each experiment and calibrator."""
    header, rows, notes = [*FIRST_COLUMNS], [], []
    for metric in view.metrics:
        header.append(results.metrics[metric].unit.heading)
        if metric in FLOORS:
            header.append(f"{results.metrics[metric].unit.name} floor")
    for outcome, calibrator in product(outcomes_of(results, view), _calibrators(results, view)):
        row = _first_cells(outcome, view.split, calibrator)
        for metric in view.metrics:
            row.append(_score(results, outcome, metric, view.split, calibrator))
            if metric in FLOORS:
                row.append(_floor(outcome, metric, view.split, calibrator))
        rows.append(row)
    if set(view.metrics) & set(FLOORS):
        notes.append("A floor is what a perfectly calibrated model would score, in the same unit.")
    if set(view.metrics) & set(TAIL_METRICS):
        notes.append("Rows count as rare if their true class is in the rarer half of the classes.")
    return Sheet(_caption(results, view, notes), header, rows)


def ood(results: Results, view: View) -> Sheet:
    """Return a table with a group of columns for each OOD set, after a group for their mean.

    The verdicts are about the mean. A single OOD set is its own mean, and has the only group.
    """
    outcomes = [outcome for outcome in outcomes_of(results, view) if outcome.entry.has_ood]
    sets = list(dict.fromkeys(name for outcome in outcomes for name in outcome.sets("ood")))
    by_set = list(product(sets, OOD_METRICS)) if len(sets) > 1 else []
    rows = []
    for outcome, calibrator in product(outcomes, _calibrators(results, view)):
        row = _first_cells(outcome, "ood", calibrator)
        row += [_score(results, outcome, metric, "ood", calibrator) for metric in OOD_METRICS]
        for name, metric in by_set:
            values = outcome.on_ood_set(name, metric, calibrator)
            row.append(Number.of(values, OOD_METRICS[metric].unit))
        rows.append(row)
    columns = [*product(sets if len(sets) == 1 else ["Mean"], OOD_METRICS), *by_set]
    header = [*FIRST_COLUMNS, *(OOD_METRICS[metric].unit.heading for _, metric in columns)]
    caption = (
        "Values show how well confidence tells test inputs from OOD inputs, as the mean ± sd over "
        "seeds. A higher AUROC is better. FPR95 is the share of test inputs that are wrongly "
        "flagged when 95% of the OOD inputs are flagged, so lower is better. "
    ) + BOLD_NOTE.format(results.baseline_title)
    return Sheet(caption, header, rows, ["", "", "", *(name for name, _ in columns)])


def conformal(results: Results, view: View) -> Sheet:
    """Return a table with a row for each experiment, calibrator and way of setting the cutoffs.

    It has a group of columns for each score.
    """
    columns = list(product(dict.fromkeys(kind.score for kind in SET_KINDS), SET_UNITS))
    pairs = list(product(outcomes_of(results, view), _calibrators(results, view)))
    rows = []
    for by_class, (outcome, calibrator) in product((False, True), pairs):
        row = [*_first_cells(outcome, "test", calibrator), "by class" if by_class else "overall"]
        for score, name in columns:
            metric = SetKind(score, by_class).metric(name)
            verdict = results.verdict(outcome.entry, metric, "test", calibrator)
            values = outcome.by_seed(metric, "test", calibrator).values()
            row.append(Number.of(values, SET_UNITS[name], verdict))
        rows.append(row)
    coverage = results.outline.scoring.coverage
    notes = [
        f"The conformal sets aim at a coverage of {100 * coverage:g}%. Each half of the test rows "
        "sets the cutoffs of the other half. Size is the mean number of classes in a set. The "
        "class gap is the mean distance of a class's coverage from the aim. Only the size and the "
        "gap of overall LAC get verdicts, since an overconfident model has smaller APS and RAPS "
        f"sets. A cutoff needs {fewest_rows(coverage):,} rows or groups in each half. By class, a "
        "class with fewer is in every set. A cell is blank if the test set is too small, or too "
        "large for APS and RAPS."
    ]
    first = [*FIRST_COLUMNS, "Cutoffs"]
    header = [*first, *(SET_UNITS[name].heading for _, name in columns)]
    above = [*("" for _ in first), *(score.upper() for score, _ in columns)]
    return Sheet(_caption(results, view, notes), header, rows, above)


def classwise(results: Results, view: View) -> Sheet:
    """Return a table of ECEs, with a row for each class and a column for each method."""
    names = list(dict.fromkeys(map(name_of, outcomes_of(results, view))))
    calibrator = view.calibrators[0]
    rows: list[Row] = []
    for dataset, outcomes in results.shown(view).items():
        finished = [outcome for outcome in outcomes if outcome.runs]
        if not finished:
            continue
        eces = {name_of(outcome): outcome.by_class(calibrator) for outcome in finished}
        data = finished[0].data
        for k, label in enumerate(data.classes):
            values = [Number.of(eces[name][k], CLASSWISE) if name in eces else "" for name in names]
            counts = [Number(data.counts[split][k], digits=0) for split in ("test", "train")]
            rows.append([dataset, label, *values, *counts])
    after = "" if calibrator == RAW else f" after {calibrator_named(calibrator).title} calibration"
    caption = (
        f"Values are each class's ECE (%) on the test set{after}, as the mean ± sd over seeds. "
        "Lower is better. The counts of rows are those of one seed."
    )
    return Sheet(caption, ["Data set", "Class", *names, "Test rows", "Training rows"], rows)
