"""Decides which method and calibrator `macso export` ships, and compares them with the references.

The baseline is shipped unless validation data shows a clear gain for another method. Test data
chooses nothing here. It only tells how good the choice is.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from macso.evaluation import scores, stored
from macso.evaluation.calibrator_choice import preferred_calibrator, row_nlls
from macso.evaluation.calibrators import CALIBRATORS, RAW, SCALED
from macso.evaluation.constant_baseline import LEAST_GAIN, constant_losses
from macso.evaluation.records import Fitted
from macso.metrics.cells import means_by_cell
from macso.metrics.inputs import Array
from macso.metrics.resampled import effective_groups
from macso.predictions.base import Predictions
from macso.runs import store
from macso.summary.outline import CONSTANT
from macso.summary.shipping import Rival, Shipping
from macso.verdicts.statistics import LEVEL, Difference, paired

CLEAR_ERRORS = 3  # standard errors; the validation rows flatter a model, since they chose its epoch


class Contender(NamedTuple):
    """A method or a reference on one data set.

    Attributes:
        folders: the folders of each finished seed's runs, of which an ensemble has several.
        other_settings: the seeds whose settings are not those that won the whole search.
    """

    method: str
    label: str
    title: str
    reference: bool
    folders: dict[int, list[Path]]
    other_settings: Sequence[int] = ()

    @property
    def seed(self) -> int:
        """Return the seed to export. The first, unlike the best, is not chosen for its luck."""
        return min(self.folders, key=lambda seed: (seed in self.other_settings, seed))


class Calibrated(NamedTuple):
    """One seed's predictions under a calibrator, with its parameters and its warnings."""

    val: Predictions
    test: Predictions
    fitted: Fitted
    warnings: list[str]

    @classmethod
    def of(cls, folders: Sequence[Path], calibrator: str) -> "Calibrated":
        val, test = stored.predictions(*folders)
        names = [] if calibrator == RAW else [calibrator]
        fitted, warnings = scores.fit(names, val.logits, val.labels)
        val, test = (scores.calibrated(raw, calibrator, fitted) for raw in (val, test))
        return cls(val, test, fitted, warnings)


class Losses(NamedTuple):
    """The NLL of some predictions, and its value on each bootstrap sample of their rows."""

    nll: float
    resampled: Array
    rows: int
    groups: float | None

    @classmethod
    def of(cls, predictions: Predictions) -> "Losses":
        by_row, groups = row_nlls(predictions), predictions.groups
        resampled = means_by_cell(np.zeros(len(by_row), np.intp), by_row, 1, predictions.weights)[0]
        count = None if groups is None else effective_groups(groups)
        return cls(float(by_row.mean()), resampled, len(by_row), count)


def _losses(contender: Contender, calibrator: str, split: str) -> dict[int, Losses]:
    """Return each seed's NLL on the split "val" or "test", under a calibrator."""
    return {
        seed: Losses.of(getattr(Calibrated.of(folders, calibrator), split))
        for seed, folders in contender.folders.items()
    }


def _difference(ours: dict[int, Losses], theirs: dict[int, Losses]) -> Difference | None:
    """Return our NLL minus theirs on the seeds that both have, or None if it has no interval."""
    pairs = [(ours[seed], theirs[seed]) for seed in ours if seed in theirs]
    if not pairs:
        return None
    gaps = np.array([one.nll - other.nll for one, other in pairs])
    resampled = np.array([one.resampled - other.resampled for one, other in pairs])
    found = paired(gaps, resampled, pairs[0][0].rows, pairs[0][0].groups)
    return None if math.isnan(found.error) else found


def _is_clear(difference: Difference | None, baseline_nll: float, tests: int) -> bool:
    """Return whether a gain is large enough to matter, and real after Bonferroni's correction."""
    if not difference or difference.mean > -LEAST_GAIN * baseline_nll:
        return False
    p = 2 * stdtr(difference.dof, difference.mean / max(difference.error, 1e-12))
    return bool(p * tests <= LEVEL)


def _choose_method(
    methods: list[Contender], baseline: str, calibrator: str
) -> tuple[Contender, str, list[tuple[str, float]]]:
    """Return the method to ship, the reason, and each method's label and validation NLL."""
    losses = {method.label: _losses(method, calibrator, "val") for method in methods}
    # Each seed has its own validation rows, so methods are ranked on the seeds that they share.
    shared = set.intersection(*map(set, losses.values()))
    nlls = {
        label: fmean(by_seed[seed].nll for seed in shared or by_seed)
        for label, by_seed in losses.items()
    }
    ranked = sorted(methods, key=lambda method: nlls[method.label])
    ranking = [(method.label, nlls[method.label]) for method in ranked]
    usual = next((method for method in ranked if method.method == baseline), None)
    if len(ranked) == 1:
        return ranked[0], "", ranking
    if usual is None or all(method.method == baseline for method in ranked):
        return ranked[0], "It has the lowest validation NLL.", ranking
    for method in ranked[: ranked.index(usual)]:
        difference = _difference(losses[method.label], losses[usual.label])
        if _is_clear(difference, nlls[usual.label], len(ranked) - 1):
            values = f"{nlls[method.label]:.4f} against {nlls[usual.label]:.4f}"
            return (
                method,
                f"Its validation NLL is clearly below the baseline's ({values}).",
                ranking,
            )
    return usual, "It is the baseline, and no method has a clearly lower validation NLL.", ranking


def learnt_nothing(model: Calibrated, train_counts: Sequence[int]) -> bool:
    """Return whether a calibrated model is no better than a constant guess, in NLL.

    A model has learnt something if it beats the guess on the validation and test rows together, and
    also on the test rows alone. A very clear gain on the validation rows waives the second test.
    """
    val, test = (
        (constant_losses(train_counts, rows.labels), row_nlls(rows))
        for rows in (model.val, model.test)
    )

    def gains(constant: Array, ours: Array) -> bool:
        return bool(ours.sum() < (1 - LEAST_GAIN) * constant.sum())

    by_row = val[0] - val[1]
    is_clear = by_row.mean() > CLEAR_ERRORS * by_row.std() / math.sqrt(len(by_row))
    return not (gains(*np.hstack([val, test])) and (is_clear or gains(*test)))


def _rival(reference: Contender, calibrator: str, ours: dict[int, Losses]) -> Rival:
    """Return a reference's test NLL. It gets the same calibrator, or at least a temperature."""
    if reference.method == CONSTANT:
        calibrator = RAW
    elif calibrator == RAW:
        calibrator = SCALED
    theirs = _losses(reference, calibrator, "test")
    nll = fmean(theirs[seed].nll for seed in theirs.keys() & ours.keys() or theirs)
    difference = _difference(ours, theirs)
    return Rival(reference.title, nll, *(difference.interval if difference else (None, None)))


def decide(
    contenders: Sequence[Contender],
    baseline: str,
    calibrators: Sequence[str],
    calibrator: str | None = None,
) -> Shipping:
    """Return what to ship of the methods on one data set, each of which has a finished seed.

    Args:
        contenders: the methods and the references.
        baseline: the name of the study's baseline.
        calibrators: the study's calibrators.
        calibrator: the calibrator that the user has asked for, if any.
    """
    # Methods are compared after temperature scaling, which cannot overfit the validation rows.
    methods = [contender for contender in contenders if not contender.reference]
    scaled = SCALED if SCALED in calibrators else RAW
    method, why_method, ranking = _choose_method(methods, baseline, scaled)
    folders, why_calibrator = method.folders[method.seed], ""
    if calibrator is None:
        built_in = [name for name in calibrators if name in CALIBRATORS]
        choice = preferred_calibrator(stored.predictions(*folders)[0], built_in)
        calibrator, why_calibrator = choice.name, choice.reason
    ours, counts = _losses(method, calibrator, "test"), store.record_of(folders[0]).data.counts
    return Shipping(
        label=method.label,
        title=method.title,
        calibrator=calibrator,
        why_method=why_method,
        why_calibrator=why_calibrator,
        ranking=ranking,
        nll=fmean(losses.nll for losses in ours.values()),
        seeds=len(ours),
        rivals=[_rival(other, calibrator, ours) for other in contenders if other.reference],
        learnt_nothing=learnt_nothing(Calibrated.of(folders, calibrator), counts["train"]),
    )
