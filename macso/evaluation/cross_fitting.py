"""Scores conformal sets on test rows alone: each half of the rows sets the other half's cutoffs.

Validation rows cannot set a cutoff, since they chose the epoch, the settings and the calibrator.
The halves hold whole groups, and are the same for every method and seed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from macso.conformal.cutoffs import class_cutoffs, cutoff, fewest_rows
from macso.conformal.scores import rank_penalty, tails_and_ranks
from macso.evaluation.records import Evaluation, Fitted
from macso.evaluation.scores import calibrated
from macso.evaluation.set_bootstrap import resample_lac
from macso.evaluation.set_metrics import SET_KINDS, SET_UNITS, SetKind
from macso.evaluation.set_scores import RowWeights, SetScores, score_sets
from macso.metrics.inputs import Array, row_slices
from macso.metrics.resampled import numbered
from macso.predictions.base import Predictions

MOST_SORTED = 5_000_000  # APS and RAPS sort every row, so they are left out above so many values


class Halves:
    """Two fixed halves of some labelled rows, which serve for any model's predictions on them.

    Attributes:
        half: each row's half, as 0 or 1.
        smaller: the number of groups in the smaller half, or of rows if there are no groups.
    """

    def __init__(self, rows: Predictions, coverage: float) -> None:
        self.labels, self.coverage, self.weights = rows.labels, coverage, RowWeights.of(rows)
        self.groups = None if rows.groups is None else numbered(rows.groups)
        numbers = np.arange(len(rows.labels)) if self.groups is None else self.groups
        count = int(numbers.max()) + 1
        self.half = (np.random.RandomState(0).permutation(count) % 2)[numbers]
        self.smaller = count // 2

    def scores(self, probs: Array, kinds: Sequence[SetKind]) -> dict[SetKind, SetScores]:
        """Return the scores of each kind of set."""
        found = {}
        for score, conformity in _conformities(probs, {kind.score for kind in kinds}):
            for kind in (kind for kind in kinds if kind.score == score):
                found[kind] = self._score(conformity, kind.by_class)
        return found

    def _score(self, conformity: Array, by_class: bool) -> SetScores:
        labels, classes = self.labels, conformity.shape[1]
        true = conformity[np.arange(len(labels)), labels]
        cutoffs = np.empty((2, classes))  # those that apply to each half
        for half in (0, 1):
            other = np.flatnonzero(self.half != half)
            groups = None if self.groups is None else self.groups[other]
            if by_class:
                found = class_cutoffs(true[other], labels[other], classes, self.coverage, groups)
                cutoffs[half] = found
            else:
                cutoffs[half] = cutoff(true[other], self.coverage, groups)
        sizes = np.empty(len(labels), np.int32)
        for rows in row_slices(conformity):
            sets = conformity[rows] >= cutoffs.take(self.half[rows], 0)
            sizes[rows] = np.einsum("ij->i", sets, dtype=np.int32)
        covered = true >= cutoffs[self.half, labels]
        return score_sets(covered, sizes, labels, self.weights, self.coverage)


def _conformities(probs: Array, scores: set[str]) -> Iterator[tuple[str, Array]]:
    """Yield the conformity of every class under LAC and, if either is wanted, APS and RAPS."""
    yield "lac", probs
    if scores == {"lac"}:
        return
    aps, raps = np.empty(probs.shape), np.empty(probs.shape)
    for rows in row_slices(probs):
        aps[rows], ranks = tails_and_ranks(probs[rows].astype(np.float64, copy=False))
        np.subtract(aps[rows], rank_penalty(ranks), out=raps[rows])
    yield from (("aps", aps), ("raps", raps))


def with_set_scores(
    evaluation: Evaluation, test: Predictions, fitted: Fitted, coverage: float
) -> Evaluation:
    """Add the scores of conformal sets to an evaluation's test scores, under each calibrator.

    Nothing is added if the halves are so small that every set would be full.
    """
    halves, rows = Halves(test, coverage), []
    if halves.smaller < fewest_rows(coverage):
        return evaluation
    kinds = [kind for kind in SET_KINDS if kind.score == "lac" or test.probs.size <= MOST_SORTED]
    for row in evaluation.scores:
        if row.split != "test":
            rows.append(row)
            continue
        probs = calibrated(test, row.calibrator, fitted).probs
        found, resampled = halves.scores(probs, kinds), dict(row.resampled)
        values = {k.metric(name): getattr(found[k], name) for k in kinds for name in SET_UNITS}
        if resampled:
            resampled |= resample_lac(probs, test, halves.half, halves.weights, coverage)
        rows.append(replace(row, values=row.values | values, resampled=resampled))
    return replace(evaluation, scores=rows)
