"""Decides which method to recommend on a data set, from the rows of comparisons.csv.

Each method is judged against the fair baseline, which is the study's baseline with temperature
scaling. The result is data. report/answer.html puts it into words.
"""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import pandas as pd

from macso.evaluation.calibrators import RAW, SCALED
from macso.summary.results import Outcome, Results
from macso.verdicts.statistics import MIN_SEEDS

# Only a win in these metrics is a reason to change method. Each further metric would be one more
# chance of a false win, so wins in the other metrics are reported but not acted on.
DECISIVE = ("ece", "brier")
REALISTIC_SEEDS = 50  # the most seeds that are ever advised
Row = Any  # a row of comparisons.csv, as a named tuple whose `ours` and `theirs` are Outcomes


@dataclass(frozen=True)
class Baseline:
    """The fair baseline. If the baseline is swept, this is the first value of the sweep."""

    outcome: Outcome
    calibrator: str  # RAW if the study has no temperature scaling
    scaling_verdict: str | None  # on its test ECE with scaling, against its ECE without


@dataclass(frozen=True)
class Cost:
    """What a method costs, relative to the baseline."""

    time_ratio: float | None  # of the training times; None unless timed on the same hardware
    passes: float | None  # forward passes in a prediction; None if unknown or as in the baseline


@dataclass(frozen=True)
class Gain:
    """A method's win over the fair baseline in one metric, and what the method gives up for it."""

    win: Row
    accuracy: Row  # the comparison of the same two sides in test accuracy
    cost: Cost
    losses: dict[str, list[str]]  # by split, the metrics in which the method is worse
    others: list[Row]  # the wins of the same kind that other methods have


@dataclass(frozen=True)
class Obstacle:
    """The reason why nothing can be recommended."""

    kind: Literal["no runs", "nothing learnt", "no baseline", "no comparison", "few seeds"]
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Recommendation:
    """How the methods on a data set fare against the fair baseline, and which method to use.

    The `action` is to "keep" the baseline, to "switch" to the choice, to "weigh" the choice's gain
    against its losses on the test set, or to "mend" a baseline that learnt nothing. With "keep",
    the `choice` is the method to try on shifted inputs, if any method wins on them.
    """

    baseline: Baseline
    action: str
    choice: Gain | None
    ece_gain: Gain | None  # the best win in test ECE
    small_gain: Gain | None  # the largest win that is real, but smaller than the margin
    other_wins: list[Row]  # every win but those in test ECE, on any split
    ece: list[Row]  # each method's comparison in test ECE, with the baseline's calibrator
    to_settle: list[Row]  # the unresolved rows of `ece` that a realistic study would settle
    hopeless: list[Row]  # the unresolved rows of `ece` that need more than REALISTIC_SEEDS


def recommend(results: Results, dataset: str) -> Recommendation | Obstacle:
    """Return the recommendation for a data set, or the reason why there is none."""
    outcomes = [outcome for outcome in results.of(dataset) if outcome.runs]
    if all(outcome.learnt_nothing for outcome in outcomes):
        return Obstacle("nothing learnt" if outcomes else "no runs")
    baselines = [o for o in outcomes if o.entry.method == results.outline.baseline]
    if not baselines:
        return Obstacle("no baseline")
    calibrator = SCALED if SCALED in results.outline.calibrators else RAW
    own = results.compared(baselines[:1])
    scaling = own.verdict[own.against_baseline & (own.split == "test") & (own.metric == "ece")]
    baseline = Baseline(baselines[0], calibrator, next(iter(scaling), None))
    rows = _fair_comparisons(results, [o for o in outcomes if o not in baselines], calibrator)
    seeds = [row.seeds for row in rows if row.split == "test"]
    if max(seeds, default=0) < MIN_SEEDS:
        return Obstacle("few seeds" if seeds else "no comparison", baseline)
    return _decide(rows, baseline, usable=not any(o.learnt_nothing for o in baselines))


def _fair_comparisons(results: Results, outcomes: list[Outcome], calibrator: str) -> list[Row]:
    """Return the comparisons of some experiments with the fair baseline."""
    rows = results.compared(outcomes)
    # A metric that scaling cannot change is compared only once, as trained.
    unmoved = [results.ignores_scaling(row.metric, row.split) for row in rows.itertuples()]
    rows["unmoved"] = pd.Series(unmoved, rows.index, dtype=bool)
    for side in ("ours", "theirs"):
        rows[side] = [results.outcomes[entry.key] for entry in rows[side]]
    is_fair = rows.against_baseline & ((rows.baseline_calibrator == calibrator) | rows.unmoved)
    return list(rows[is_fair & rows.calibrator.isin([RAW, calibrator])].itertuples())


def _decide(rows: list[Row], baseline: Baseline, usable: bool) -> Recommendation:
    """Return the recommendation. ``usable`` says whether every baseline run learnt something."""
    wins = [row for row in rows if row.verdict == "better"]
    decisive = [row for row in wins if row.metric in DECISIVE]
    small = [row for row in decisive if abs(row.difference) < row.margin and row.split == "test"]
    large = [row for row in decisive if abs(row.difference) >= row.margin]
    ece_gain = choice = _best_gain([row for row in large if row.split == "test"], rows)
    if choice and choice.win.metric != "ece":
        ece_gain = _best_gain([row for row in large if _is_test_ece(row)], rows)
    # A small gain in the Brier score is reported only if no other gain is.
    if choice or any(map(_is_test_ece, small)):
        small = list(filter(_is_test_ece, small))
    largest = max(small, key=lambda row: abs(row.difference), default=None)
    small_gain = _gain(largest, small, rows) if largest else None

    if choice:
        action = "weigh" if usable and "test" in choice.losses else "switch"
    elif usable:
        action, choice = "keep", _best_gain([row for row in large if row.split == "shift"], rows)
    else:
        action = "mend"

    ece = [row for row in rows if _is_test_ece(row) and row.calibrator == baseline.calibrator]
    # Only an unresolved comparison says what would settle it.
    unresolved = [row for row in ece if not math.isnan(row.test_data_factor)]
    hopeless = [row for row in unresolved if row.seeds_needed > max(REALISTIC_SEEDS, row.seeds)]
    to_settle = [row for row in unresolved if row not in hopeless]
    other_wins = [row for row in wins if not _is_test_ece(row)]
    return Recommendation(
        baseline, action, choice, ece_gain, small_gain, other_wins, ece, to_settle, hopeless
    )


def _is_test_ece(row: Row) -> bool:
    return bool(row.split == "test" and row.metric == "ece")


def _best_gain(wins: list[Row], rows: list[Row]) -> Gain | None:
    """Return the best win: first by having no loss on the test set, then by validation NLL."""
    if not wins:
        return None
    # Each seed has its own validation rows, so only seeds that every winner has can be compared.
    shared = set.intersection(
        *(set(win.ours.by_seed("nll", "val", win.calibrator)) for win in wins)
    )

    def rank(gain: Gain) -> tuple[bool, float, bool]:
        nlls = gain.win.ours.by_seed("nll", "val", gain.win.calibrator)
        nll = fmean([nlls[seed] for seed in shared] or [0])
        return "test" in gain.losses, nll, gain.win.metric != "ece"

    gains = (_gain(win, [row for row in wins if row.metric == win.metric], rows) for win in wins)
    return min(gains, key=rank)


def _gain(win: Row, alike: list[Row], rows: list[Row]) -> Gain:
    """Return a win with its method's cost and losses. ``alike`` are the wins of the same kind."""
    losses: dict[str, list[str]] = {}
    for row in rows:
        if row.ours is win.ours and (row.calibrator == win.calibrator or row.unmoved):
            if row.verdict == "worse":
                losses.setdefault(row.split, []).append(row.metric)
            if (row.split, row.metric, row.theirs) == ("test", "accuracy", win.theirs):
                accuracy = row
    others = [row for row in alike if row.ours is not win.ours]
    return Gain(win, accuracy, relative_cost(win.ours, win.theirs), losses, others)


def relative_cost(ours: Outcome, theirs: Outcome) -> Cost:
    """Return the cost of one experiment relative to another."""
    ratio = ours.training_seconds / theirs.training_seconds
    timed_alike = ours.devices == theirs.devices and not math.isnan(ratio)
    other_passes = ours.passes != theirs.passes and not math.isnan(ours.passes)
    return Cost(ratio if timed_alike else None, ours.passes if other_passes else None)
