"""Judges the predictions of two classes as the risks of one class, which is called the event.

A study, `macso compare`, `macso score` and the model card all call `assess`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from macso.data.tables.spelling import match_categories
from macso.evaluation import risk_curves
from macso.evaluation.assessment import Assessment, Assessments, RiskScores
from macso.evaluation.calibrators import RAW
from macso.evaluation.intervals import Sample
from macso.evaluation.records import Fitted
from macso.evaluation.risk_scores import risk_scores
from macso.evaluation.scores import calibrated
from macso.evaluation.subgroups import (
    NO_SUBGROUPS,
    Subgroups,
    groups_of,
    losses_of,
    members,
    score_subgroups,
)
from macso.metrics.events import Risks
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions
from macso.system.errors import UserError, unknown

# YAML reads each of these words as true or false, so `positive: yes` arrives as "true".
YAML_WORDS = {"true": ("yes", "on"), "false": ("no", "off")}


def event_index(classes: Sequence[str], counts: Sequence[int], positive: str | None = None) -> int:
    """Return the index of the class that is the event.

    Args:
        classes: the names of the two classes.
        counts: the number of rows of each class.
        positive: the event's name, in any spelling that a table's label may have. Without it, the
            event is the rarer class, or class 1 if both are equally common.
    """
    if len(classes) != 2:
        raise UserError(f"an event is one of two classes, but there are {len(classes)} classes")
    if positive is None:
        return 0 if counts[0] < counts[1] else 1
    if positive in classes:
        return list(classes).index(positive)
    matches = match_categories([positive, *YAML_WORDS.get(positive, ())], classes)
    for index in matches:
        if index >= 0:
            return index
    raise UserError(unknown("class", positive, classes))


def assess(predictions: Predictions, event: int, subgroups: Subgroups = NO_SUBGROUPS) -> Assessment:
    """Return the scores and curves of predictions as risks of the class with the index ``event``.

    ``subgroups`` maps a column's name to each row's value in that column. The rows of each value
    are also scored by themselves.
    """
    rows, notes = _risks(predictions, event)
    losses, sample = losses_of(predictions), Sample(predictions.groups, rows.happened)
    scores = risk_scores(rows, losses, sample)

    def scores_of(indices: Array) -> RiskScores:
        part = rows.take(indices)
        sample = Sample(groups_of(predictions, indices), part.happened)
        return risk_scores(part, losses[indices], sample)

    assessment = Assessment(
        **vars(replace(scores, notes=scores.notes + notes)),
        event=event,
        event_name=predictions.classes[event] if predictions.classes else str(event),
        spread=risk_curves.spread(rows),
        subgroups={
            column: {name: scores_of(indices) for name, indices in members(values, sample.rows)}
            for column, values in subgroups.items()
        },
    )
    if rows.one_class:
        return assessment
    return replace(
        assessment,
        calibration=risk_curves.calibration_curve(rows, sample),
        decision=risk_curves.decision_curve(rows, sample),
        treat_all=risk_curves.treat_all(rows),
    )


def assess_all(
    test: Predictions, fitted: Fitted, event: int | None, subgroups: Subgroups, bins: int
) -> Assessments:
    """Assess predictions as trained and under each fitted calibrator.

    With more than two classes, ``event`` is None, and only the subgroups are scored.
    """
    found = Assessments()
    for name in (RAW, *fitted):
        predictions = replace(calibrated(test, name, fitted), classes=test.classes)
        if event is not None:
            found.two_class[name] = assess(predictions, event, subgroups)
        else:
            found.subgroups[name] = score_subgroups(predictions, subgroups, bins)
    return found


def _risks(predictions: Predictions, event: int) -> tuple[Risks, list[str]]:
    """Return the event's risks, and a note if some of their logits had to be guessed."""
    rows, stored = Risks.of(predictions.probs, predictions.labels, event), predictions.stored_logits
    if stored is not None and np.isfinite(stored).all():
        logits = np.subtract(stored[:, event], stored[:, 1 - event], dtype=np.float64)
        return replace(rows, logits=logits), []
    if certain := np.count_nonzero(np.asarray(predictions.probs) == 0):
        return rows, [
            f"Risks of exactly 0 or 1, which the intercept, slope and curve take to be rounded: "
            f"{certain:,}."
        ]
    return rows, []
