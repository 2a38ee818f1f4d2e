"""Runs the stages after training on predictions that were made elsewhere, for `macso compare`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from macso.config.layers import stack
from macso.config.merge import Config
from macso.config.views import own_tables
from macso.evaluation import scores
from macso.evaluation.calibrators import usual_calibrators
from macso.evaluation.cross_fitting import with_set_scores
from macso.evaluation.records import Scores
from macso.evaluation.stored import Scoring
from macso.evaluation.two_class import assess_all, event_index
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.predictions.folders import Groups, SeedFiles, check_files, find_files
from macso.report import folder as report_folder
from macso.report.build import write_report
from macso.runs.record import DataSummary
from macso.stages.aggregate import aggregate
from macso.summary.experiment_files import ScoredRun, write_beyond_test, write_experiment
from macso.summary.outline import Entry, Outline, Search
from macso.system.errors import UserError, check_option
from macso.system.progress_bars import progress

BASELINES = ("nll", "baseline", "ce", "cross-entropy", "cross_entropy")


def _scored(
    seed: int, files: SeedFiles, scoring: Scoring, groups: Groups, event: int | None
) -> tuple[ScoredRun, list[Scores]]:
    """Return one seed's scores, and separately its scores on the OOD sets."""
    test = replace(reading.read_whole(files.test, "test"), groups=groups.get(None))
    val = reading.read_val(files.val, test, files.test) if files.val else None

    def counts(predictions: Predictions) -> list[int]:
        return np.bincount(predictions.labels, minlength=len(test.classes)).tolist()

    data = DataSummary(
        list(test.classes), {"test": counts(test)}, [*reading.notes(test, files.test)]
    )
    if val:
        data.counts["val"] = counts(val)
    else:
        data.notes.append(
            "There are no val files, so nothing is compared after temperature scaling, which is "
            "the fair comparison."
        )
    evaluation, beyond = scoring.evaluate(val, test), []
    evaluation = with_set_scores(evaluation, test, evaluation.fitted, scoring.coverage)
    for name, path in files.ood.items():
        unfamiliar = replace(reading.read_ood(path, test, files.test), groups=groups.get(name))
        rows = scores.score_ood(test, unfamiliar, evaluation.fitted)
        beyond += [replace(row, set_name=name) for row in rows]
    run = ScoredRun(seed, [files.test.parent], data, evaluation)
    if event is not None:
        run = run._replace(assessed=assess_all(test, evaluation.fitted, event, {}, scoring.bins))
    return run, beyond


def _event(files: SeedFiles, positive: str | None) -> int:
    """Return the event's class. By default it is the rarer class of the validation rows, if any."""
    test = reading.read_whole(files.test, "test")
    rows = reading.read_val(files.val, test, files.test) if files.val else test
    try:
        return event_index(test.classes, np.bincount(rows.labels, minlength=2).tolist(), positive)
    except UserError as error:
        raise UserError(f"--positive: {error}") from None


def _usual_baseline(methods: list[str]) -> str:
    """Return the method whose name suggests plain cross-entropy, or else the first method."""
    usual = (method for name in BASELINES for method in methods if method.lower() == name)
    return next(usual, methods[0])


def compare_folder(
    root: Path, out: Path, baseline: str | None, scoring: Scoring, positive: str | None = None
) -> None:
    """Write the report of the predictions under ``root`` to the folder ``out``.

    If ``scoring`` names no calibrators and there are val files, the usual calibrators are fitted.
    With two classes, ``positive`` names the event.
    """
    found = find_files(root, out)
    check_option("baseline", "method", baseline, found)
    baseline = baseline or _usual_baseline(list(found))
    classes, shared = check_files(found, baseline)
    first = next(iter(found[baseline].values()))
    if scoring.calibrators and not first.val:
        raise UserError("--calibrators needs val files to fit them on")
    if first.val and not scoring.calibrators:
        scoring = replace(scoring, calibrators=usual_calibrators(classes))
    event = _event(first, positive) if classes == 2 or positive is not None else None
    outline = _outline(root.resolve().name, baseline, found, scoring, classes)
    for note in report_folder.check(outline, out):
        print(f"Note: {note}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        entries = [replace(e, folder=Path(scratch, str(n))) for n, e in enumerate(outline.entries)]
        for entry in progress(entries, "Scoring"):
            by_seed = found[entry.method].items()
            scored = [_scored(seed, files, scoring, shared, event) for seed, files in by_seed]
            write_experiment(
                entry.folder, [run for run, _ in scored], Search([], [], 0, 0, True, {})
            )
            write_beyond_test(entry.folder, {run.seed: rows for run, rows in scored}, [])
        report_folder.withdraw(outline, out)
        aggregate(replace(outline, entries=entries), out)
    write_report(out)


def _outline(
    name: str, baseline: str, found: dict[str, dict[int, SeedFiles]], scoring: Scoring, classes: int
) -> Outline:
    """Describe the methods as a study of one data set, with the usual tables and figures."""
    methods = sorted(found, key=lambda method: method != baseline)
    catalogue = Config(stack(None, [], {})).top
    has_ood = any(files.ood for files in found[baseline].values())
    tables = own_tables(scoring) | catalogue.tables
    entries = [
        Entry(name, m, m, m, len(found[m]), Path(), classes=classes, has_ood=has_ood, trained=False)
        for m in methods
    ]
    return Outline(
        name=name,
        baseline=baseline,
        focus="fl+macso",
        scoring=scoring,
        datasets=[name],
        methods=methods,
        entries=entries,
        tables={key: view for key, view in tables.items() if view},
        figures={key: view for key, view in catalogue.figures.items() if view},
    )
