"""Applies a data set's `positive` and `subgroups` to its runs, and checks both before training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from macso.config.settings import Mistake
from macso.data.subgroups import TableCache
from macso.evaluation import stored
from macso.evaluation.assessment import Assessment, Assessments
from macso.evaluation.records import Fitted
from macso.evaluation.scores import calibrated
from macso.evaluation.stored import Scoring
from macso.evaluation.subgroups import Subgroups
from macso.evaluation.two_class import assess, assess_all, event_index
from macso.migrations.groups import add_groups
from macso.predictions.base import Predictions
from macso.runs import store
from macso.runs.record import DataSummary
from macso.study.experiment import Experiment
from macso.system.errors import UserError

ROWS_UNKNOWN = (
    "The subgroups are not scored, because the rows that the runs were tested on cannot be found "
    "in the table."
)
GROUPS_UNKNOWN = (
    "The two-class view and the subgroups are left out, because the groups of the test rows are no "
    "longer known."
)


def _cache(experiment: Experiment) -> TableCache:
    runs = experiment.candidates[0].first.parent.parents[1]  # runs/DATASET/METHOD
    return TableCache(experiment.source.raw, runs)


def check_positive_and_subgroups(experiment: Experiment) -> None:
    """Raise a `Mistake` if the data has no class or column that the two settings name.

    A table is read for this once. Files that cannot be read pass, since `prepare` gives the cause.
    """
    if not (count := experiment.source.origins[0].classes):
        return
    setting = "subgroups"
    try:
        if experiment.subgroups:
            _cache(experiment).columns(experiment.subgroups)
        setting = "positive"
        if experiment.positive is not None and count != 2:
            raise UserError(f"it names one of two classes, but the data has {count} classes")
        if experiment.positive is not None and (classes := _class_names(experiment)):
            event_index(classes, [0, 0], experiment.positive)
    except UserError as error:
        raise Mistake(("datasets", experiment.dataset, setting), str(error)) from None


def _class_names(experiment: Experiment) -> list[str]:
    """Return the classes of a data set without preparing it, or none if they are not yet known."""
    source = experiment.source.raw
    origin = source.origins[0]
    if prepared := source.opened():
        return prepared.classes
    if not (origin.path and origin.path.exists()):
        return []
    if origin.format == "table":
        return _cache(experiment).classes()
    if origin.format == "arrays":
        from macso.data.readers.arrays import kind_of

        (path,) = origin.files().values()
        with np.load(path) as arrays:
            labels = [np.unique(arrays[key]) for key in arrays if kind_of(key) == "labels"]
        return max(labels, key=len).astype(str).tolist()
    if origin.format == "images":
        from macso.data.readers.folders import SUFFIXES, layout_of

        names = [name for name, _ in origin.members() if name.lower().endswith(SUFFIXES)]
        places = layout_of(names, False).places.values()
        return list({label.casefold(): label for _, label in places}.values())
    return []


def event_of(experiment: Experiment, data: DataSummary) -> int | None:
    """Return the index of the event's class, or None unless there are two classes.

    Unless `positive` names it, it is the rarer class of a run's training and validation rows.
    """
    if len(data.classes) != 2:
        return None
    counts = np.add(data.counts["train"], data.counts["val"]).tolist()
    try:
        return event_index(data.classes, counts, experiment.positive)
    except UserError as error:
        raise Mistake(("datasets", experiment.dataset, "positive"), str(error)) from None


def _test_rows(
    experiment: Experiment, folders: Sequence[Path]
) -> tuple[Predictions, Subgroups, list[str]]:
    """Return a seed's test predictions, their subgroups, and a note if those are unknown."""
    classes = tuple(store.record_of(folders[0]).data.classes)
    test = replace(stored.predictions(*folders)[1], classes=classes)
    if not experiment.subgroups:
        return test, {}, []
    values = _cache(experiment).test_values(experiment.subgroups, test.labels)
    return test, values or {}, [] if values else [ROWS_UNKNOWN]


def assessments_of(
    experiment: Experiment, scoring: Scoring, folders: Sequence[Path], event: int | None
) -> Assessments:
    """Return one seed's two-class view and subgroups, as trained and under every calibrator."""
    if event is None and not experiment.subgroups:
        return Assessments()
    test, subgroups, notes = _test_rows(experiment, folders)
    if experiment.source.grouped and test.groups is None:
        # Intervals that ignored the groups would be too narrow.
        return Assessments(notes=[GROUPS_UNKNOWN])
    found = assess_all(test, scoring.fitted(*folders), event, subgroups, scoring.bins)
    return replace(found, notes=notes)


def assessment_of(
    experiment: Experiment,
    folders: Sequence[Path],
    calibrator: str,
    fitted: Fitted,
) -> Assessment | None:
    """Return the assessment of one seed's runs on the test rows, with its subgroups.

    It is None unless there are two classes, and if the rows form groups that are no longer known.
    ``fitted`` has the calibrator's parameters.
    """
    event = event_of(experiment, store.record_of(folders[0]).data)
    if event is None or (
        experiment.source.grouped and not add_groups(folders[0], experiment.source)
    ):
        return None
    test, subgroups, notes = _test_rows(experiment, folders)
    predictions = calibrated(test, calibrator, fitted)
    found = assess(replace(predictions, classes=test.classes), event, subgroups)
    return replace(found, notes=found.notes + notes)
