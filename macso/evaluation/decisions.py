"""Scores the decisions of a model that predicts the event from a threshold of risk."""

from dataclasses import dataclass

import numpy as np

from macso.evaluation.assessment import Estimate
from macso.evaluation.intervals import Sample, estimate
from macso.evaluation.subgroups import groups_of
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions


@dataclass(frozen=True)
class Decisions:
    """The scores at a threshold. A share of no rows is None, and `notes` says why.

    Attributes:
        flagged: the number of rows whose risk is at least the threshold.
        ppv: the positive predictive value, which is the share of events among the flagged rows.
        npv: the negative predictive value, which is the share of other rows among the rest.
        treat_all: the net benefit of treating every row.
    """

    event_name: str
    threshold: float
    flagged: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    net_benefit: Estimate | None
    treat_all: float | None
    notes: list[str]


def score_decisions(predictions: Predictions, event: int, threshold: float) -> Decisions:
    """Return the scores of predicting the event wherever its risk is at least the threshold."""
    happened, flagged = predictions.labels == event, predictions.probs[:, event] >= threshold
    right, notes = happened == flagged, []

    def share_right(rows: Array, absence: str) -> Estimate | None:
        if not rows.any():
            notes.append(f"There is no {absence}.")
            return None
        return Sample(groups_of(predictions, rows), right[rows]).share(right[rows])

    sensitivity = share_right(happened, "sensitivity or net benefit, because no row is an event")
    specificity = share_right(
        ~happened, "specificity or net benefit, because every row is an event"
    )
    ppv = share_right(flagged, "positive predictive value, because no risk reaches the threshold")
    npv = share_right(~flagged, "negative predictive value, because no risk is below the threshold")
    benefit = treat_all = None
    if sensitivity and specificity:
        gains = np.where(happened, 1, -threshold / (1 - threshold))
        treat_all, gains = float(gains.mean()), gains * flagged
        # The variance of one more event keeps the interval open if few rows are treated.
        sample, rows = Sample(predictions.groups, happened), len(gains)
        reach = sample.reach((gains - gains.mean()) / rows, (gains.var() + 1 / rows) / rows)
        benefit = estimate(gains.mean(), gains.mean() - reach, gains.mean() + reach)
    name = predictions.classes[event]
    shares = sensitivity, specificity, ppv, npv
    return Decisions(name, threshold, int(flagged.sum()), *shares, benefit, treat_all, notes)
