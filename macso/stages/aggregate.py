"""The rule `aggregate`, which gathers all experiments' scores and compares the methods.

Tables, figures and the page are made from its files. `macso report` and `macso compare` call it
too.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from macso.evaluation import tidy
from macso.evaluation.calibrators import RAW
from macso.evaluation.two_class import assess
from macso.report import outputs
from macso.summary.outline import Entry, ExperimentSummary, Outline, Summary
from macso.summary.results import NAMES, Results
from macso.summary.shipping import Shipping
from macso.system import typed_json
from macso.system.errors import UserError
from macso.system.files import atomic, read_json, safe_cell, write_csv
from macso.verdicts import comparisons
from macso.verdicts.shipping import Calibrated, Contender, decide

RUN_COLUMNS = (*NAMES, "seed", "member", "settings", "folder")


def _scores(entry: Entry) -> pd.DataFrame:
    """Return an experiment's scores by seed. They are read as text, which keeps every digit."""
    parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in entry.score_files]
    rows = pd.concat(parts).sort_values("seed", key=lambda seeds: seeds.astype(int), kind="stable")
    names = dict(zip(NAMES, map(safe_cell, entry.key), strict=True))
    return rows.assign(**names)[[*NAMES, *tidy.COLUMNS]]


def _summary(entry: Entry) -> ExperimentSummary:
    """Return an experiment's summary, with the notes on its shifted sets."""
    summary = typed_json.load(entry.folder / "runs.json", ExperimentSummary)
    notes = read_json(entry.folder / "shift-notes.json") if entry.beyond_test else []
    return replace(summary, shift_notes=tuple(notes))


def _runs(summary: Summary) -> Iterator[tuple]:
    """Yield a row of runs.csv for each selected run."""
    for entry, experiment in zip(summary.outline.entries, summary.experiments, strict=True):
        best, _ = experiment.search.ranking[0] if experiment.search.ranking else ("", None)
        for run in experiment.runs:
            settings = experiment.search.otherwise.get(run.seed, best)
            for member, folder in enumerate(run.folders):
                yield *entry.key, run.seed, member, settings, str(folder)


def _shipping(summary: Summary, dataset: str) -> Shipping | None:
    """Return what `macso export` would ship on a data set, or None if it has nothing to export."""
    outline = summary.outline
    pairs = zip(outline.entries, summary.experiments, strict=True)
    finished = {e.label: (e, x) for e, x in pairs if e.dataset == dataset and e.trained and x.runs}
    contenders = {
        label: Contender(
            *(entry.method, label, entry.title, entry.reference),
            folders={run.seed: run.folders for run in experiment.runs},
            other_settings=list(experiment.search.otherwise),
        )
        for label, (entry, experiment) in finished.items()
    }
    if all(contender.reference for contender in contenders.values()):
        return None
    shipping = decide(list(contenders.values()), outline.baseline, outline.calibrators)
    seed, (_, experiment) = contenders[shipping.label].seed, finished[shipping.label]
    run = next(run for run in experiment.runs if run.seed == seed)
    risks = run.assessments.get(shipping.calibrator)
    if run.assessments and not risks:  # The chosen calibrator need not be one of the study's.
        test = Calibrated.of(run.folders, shipping.calibrator).test
        risks = assess(replace(test, classes=tuple(run.data.classes)), run.assessments[RAW].event)
    return replace(shipping, risks=risks)


def aggregate(
    outline: Outline, folder: Path, unfinished: bool = False, check_plan: bool = False
) -> None:
    """Write metrics.csv, runs.csv, comparisons.csv and summary.json into ``folder``.

    ``unfinished`` marks a report that lacks some runs. The workflow's job sets ``check_plan``,
    since a later start of the same study may have replaced the plan while the job waited.
    """
    if check_plan and typed_json.load(folder / "plan.json", Outline) != outline:
        raise UserError(
            "this study was started again with another config, which now owns the report. The "
            "runs are kept: start this config again for its report."
        )
    with atomic(folder / "metrics.csv") as stream:
        for index, entry in enumerate(outline.entries):
            _scores(entry).to_csv(stream, header=index == 0, index=False, lineterminator="\n")
    summary = Summary(
        outline,
        [_summary(entry) for entry in outline.entries],
        unfinished,
        files=outputs.all_files(outline),
        sizes={},
    )
    for dataset in outline.datasets:
        if shipping := _shipping(summary, dataset):
            summary.shipping[dataset] = shipping
    write_csv(folder / "runs.csv", RUN_COLUMNS, _runs(summary))
    rows = comparisons.compare(Results(folder, summary))
    write_csv(folder / "comparisons.csv", comparisons.COLUMNS, rows)
    # With these sizes, the next start can tell that a file was cut short.
    inputs = [path for e in outline.entries for path in e.score_files + e.resample_files]
    for path in (folder / "metrics.csv", folder / "comparisons.csv", *inputs):
        summary.sizes[str(path)] = path.stat().st_size
    typed_json.save(folder / "summary.json", summary)
