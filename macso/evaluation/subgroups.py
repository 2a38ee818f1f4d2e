"""Divides rows into subgroups, and scores each subgroup if there are more than two classes."""

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from macso.evaluation.assessment import ClassScores, Estimate
from macso.evaluation.intervals import Sample, estimate
from macso.metrics.binned import bin_of, ece
from macso.metrics.floor import top_label_floor
from macso.metrics.inputs import SMALLEST_LOG, Array, TopLabel, log_softmax
from macso.metrics.scores import brier_by_row, nll_by_row
from macso.predictions.base import Predictions

Subgroups = Mapping[str, ArrayLike]  # by a column's name, each row's value in it
NO_SUBGROUPS: Subgroups = MappingProxyType({})
FEWEST_ROWS = 10  # that a subgroup needs for its scores, if there are more than two classes


def _natural(name: str) -> tuple[bool, list[str | int]]:
    """Return a key that sorts `site 2` before `site 10`, and `(missing)` last."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return name.startswith("("), [int(x) if place % 2 else x for place, x in enumerate(parts)]


def members(values: ArrayLike, rows: int) -> Iterator[tuple[str, Array]]:
    """Yield each value of a column, with the indices of the rows that have it."""
    names, codes = np.unique(np.asarray(values, str), return_inverse=True)
    if len(codes) != rows:
        raise ValueError(f"there are {rows} rows, but a column of subgroups has {len(codes)}")
    for code, name in sorted(enumerate(names.tolist()), key=lambda pair: _natural(pair[1])):
        yield name, np.flatnonzero(codes == code)


def groups_of(predictions: Predictions, rows: Array) -> Array | None:
    return None if predictions.groups is None else predictions.groups[rows]


def losses_of(predictions: Predictions) -> Array:
    """Return each row's negative log-likelihood, from its logits if they are known."""
    if predictions.stored_logits is None:
        return nll_by_row(predictions.probs, predictions.labels)
    labels = np.asarray(predictions.labels, np.intp)
    logs = log_softmax(predictions.stored_logits)[np.arange(len(labels)), labels]
    return -np.nan_to_num(logs, neginf=SMALLEST_LOG)


def score_subgroups(
    predictions: Predictions, subgroups: Subgroups, bins: int
) -> dict[str, dict[str, ClassScores]]:
    """Return the accuracy, NLL, Brier score and ECE of each subgroup, by column and then value."""
    losses, squares = losses_of(predictions), brier_by_row(predictions.probs, predictions.labels)

    def scores_of(rows: Array) -> ClassScores:
        if len(rows) < FEWEST_ROWS:
            note = f"There are no scores, because there are fewer than {FEWEST_ROWS} rows."
            return ClassScores(rows=len(rows), notes=[note])
        top = TopLabel(*(column[rows] for column in predictions.top))
        sample = Sample(groups_of(predictions, rows), ~top.right)
        return ClassScores(
            rows=len(rows),
            accuracy=sample.share(top.right),
            nll=sample.mean(losses[rows]),
            brier=sample.mean(squares[rows], most=2),
            ece=_ece(top, sample, bins),
            ece_floor=float(top_label_floor(top.confidence, bins)),
            notes=sample.notes,
        )

    return {
        column: {name: scores_of(rows) for name, rows in members(values, len(losses))}
        for column, values in subgroups.items()
    }


def _ece(top: TopLabel, sample: Sample, bins: int) -> Estimate | None:
    """Return the ECE with its interval.

    Noise raises the ECE, by at most the sum of the bins' absolute errors. So the lower limit also
    takes away the mean of that sum, and can reach 0.
    """
    value, cells = ece(top, (), bins), bin_of(top.confidence, bins)
    gaps = (top.right - top.confidence) / sample.rows
    modelled = top.confidence * (1 - top.confidence) / sample.rows**2
    variances = []
    for cell in np.unique(cells):
        inside = np.where(cells == cell, gaps, 0)
        sandwich = sample.variance(inside - inside.mean())
        variances.append(max(sandwich, modelled[cells == cell].sum()))
    signed = np.sign(np.bincount(cells, gaps))[cells] * gaps
    reach = sample.reach(signed - signed.mean(), modelled.sum())
    noise = np.sqrt(2 / np.pi * np.array(variances)).sum()
    return estimate(value, max(value - reach - noise, 0), min(value + reach, 1))
