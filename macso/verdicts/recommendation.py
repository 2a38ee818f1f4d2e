"""Decides which method to recommend on a data set, from the rows of comparisons.csv.

Each method is judged against the fair baseline, which is the study's baseline with temperature
scaling. The result is data. report/answer.html puts it into words.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from macso.evaluation.calibrators import RAW, SCALED
from macso.summary.results import Outcome, Results
from macso.verdicts.statistics import MIN_SEEDS

# Only a win in these metrics is a reason to change method. Each further metric would be one more
# chance of a false win, so wins in the other metrics are reported but not acted on.
# The first of them leads the findings. With two classes, top-label ECE hides errors in small risks.
DECISIVE, DECISIVE_FOR_RISKS = ("ece", "brier"), ("nll", "brier")
REALISTIC_SEEDS = 50  # the most seeds that are ever advised
Row = Any  # a row of comparisons.csv, as a named tuple whose `ours` and `theirs` are Outcomes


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
class Recommendation:
    """How the methods on a data set fare against the fair baseline, and which method to use.

    The `action` is one of these:

    - "switch" to the `choice`;
    - "weigh" the gain of the `choice` against its losses on the test set;
    - "keep" the baseline. The `choice` is then the method to try on shifted inputs, if any;
    - "mend" the baseline, which learnt nothing.

    If nothing can be recommended, the `action` gives the reason instead: "no runs", "nothing
    learnt", "no baseline", "no comparison" or "few seeds".
    """

    action: str
    metric: str = DECISIVE[0]  # the leading metric, which the findings are mainly about
    baseline: Outcome | None = None  # at the first value of its sweep, if it has a sweep
    calibrator: str = RAW  # of the fair baseline; RAW if the study has no temperature scaling
    scaling_verdict: str | None = None  # on the baseline with scaling, against without
    choice: Gain | None = None
    leading_gain: Gain | None = None  # the best win in the leading metric on the test set
    small_gain: Gain | None = None  # the largest win that is real, but smaller than the margin
    other_wins: Sequence[Row] = ()  # all other wins, on any split
    leading: Sequence[Row] = ()  # each method's test comparison in the leading metric
    to_settle: Sequence[Row] = ()  # the unresolved rows of `leading` that more data can settle
    hopeless: Sequence[Row] = ()  # the unresolved rows of `leading` that need too many seeds


def recommend(results: Results, dataset: str) -> Recommendation:
    """Return the recommendation for a data set."""
    outcomes = [o for o in results.of(dataset) if o.runs and not o.entry.reference]
    if all(outcome.learnt_nothing for outcome in outcomes):
        return Recommendation("nothing learnt" if outcomes else "no runs")
    baselines = [o for o in outcomes if o.entry.method == results.outline.baseline]
    if not baselines:
        return Recommendation("no baseline")
    calibrator = SCALED if SCALED in results.outline.calibrators else RAW
    decisive = DECISIVE_FOR_RISKS if len(baselines[0].data.classes) == 2 else DECISIVE
    own = _marked(results.compared(baselines[:1]), decisive).itertuples()
    scaling = next((row.verdict for row in own if row.against_baseline and row.leads), None)
    about_baseline = decisive[0], baselines[0], calibrator, scaling
    others = _marked(results.compared([o for o in outcomes if o not in baselines]), decisive)
    rows = _fair_comparisons(results, others, calibrator)
    seeds = [row.seeds for row in rows if row.split == "test"]
    if max(seeds, default=0) < MIN_SEEDS:
        return Recommendation("few seeds" if seeds else "no comparison", *about_baseline)

    action, choice = _choose(rows, usable=not any(o.learnt_nothing for o in baselines))
    test_choice = None if action == "keep" else choice
    gains = choice, _leading_gain(rows, test_choice), _small_gain(rows, test_choice)
    other_wins = [row for row in rows if row.verdict == "better" and not row.leads]
    leading = [row for row in rows if row.leads and row.calibrator == calibrator]
    # Only an unresolved comparison says what would settle it.
    unresolved = [row for row in leading if not math.isnan(row.test_data_factor)]
    hopeless = [row for row in unresolved if row.seeds_needed > max(REALISTIC_SEEDS, row.seeds)]
    to_settle = [row for row in unresolved if row not in hopeless]
    return Recommendation(action, *about_baseline, *gains, other_wins, leading, to_settle, hopeless)


def _marked(rows: pd.DataFrame, decisive: Sequence[str]) -> pd.DataFrame:
    """Add the columns `decides`, and `leads` for the leading metric on the test set."""
    leads = (rows.metric == decisive[0]) & (rows.split == "test")
    return rows.assign(decides=rows.metric.isin(decisive), leads=leads)


def _fair_comparisons(results: Results, rows: pd.DataFrame, calibrator: str) -> list[Row]:
    """Return those of some comparisons that are with the fair baseline."""
    # A metric that scaling cannot change is compared only once, as trained.
    unmoved = [results.ignores_scaling(row.metric, row.split) for row in rows.itertuples()]
    rows["unmoved"] = pd.Series(unmoved, rows.index, dtype=bool)
    for side in ("ours", "theirs"):
        rows[side] = [results.outcomes[entry.key] for entry in rows[side]]
    is_fair = rows.against_baseline & ((rows.baseline_calibrator == calibrator) | rows.unmoved)
    return list(rows[is_fair & rows.calibrator.isin([RAW, calibrator])].itertuples())


def _wins(rows: list[Row], split: str, small: bool = False) -> list[Row]:
    """Return the wins in a decisive metric that reach the margin, or with ``small`` the rest."""
    wins = [row for row in rows if row.verdict == "better" and row.split == split]
    return [w for w in wins if w.decides and (abs(w.difference) < w.margin) == small]


def _choose(rows: list[Row], usable: bool) -> tuple[str, Gain | None]:
    """Return the action and the choice. ``usable`` means that no baseline run learnt nothing."""
    if choice := _best_gain(_wins(rows, "test"), rows):
        return "weigh" if usable and "test" in choice.losses else "switch", choice
    return ("keep", _best_gain(_wins(rows, "shift"), rows)) if usable else ("mend", None)


def _leading_gain(rows: list[Row], choice: Gain | None) -> Gain | None:
    """Return the best win in the leading metric. That is the choice, if the choice wins in it."""
    if choice and choice.win.leads:
        return choice
    return _best_gain([win for win in _wins(rows, "test") if win.leads], rows)


def _small_gain(rows: list[Row], choice: Gain | None) -> Gain | None:
    """Return the largest win below the margin. The Brier score counts only if nothing else wins."""
    wins = _wins(rows, "test", small=True)
    if choice or any(win.leads for win in wins):
        wins = [win for win in wins if win.leads]
    return _gain(max(wins, key=lambda win: abs(win.difference)), wins, rows) if wins else None


def _best_gain(wins: list[Row], rows: list[Row]) -> Gain | None:
    """Return the best win: first by having no loss on the test set, then by validation NLL."""
    if not wins:
        return None
    # Each seed has its own validation rows, so only seeds that every winner has can be compared.
    shared = set.intersection(*(set(w.ours.by_seed("nll", "val", w.calibrator)) for w in wins))

    def rank(gain: Gain) -> tuple[bool, float, bool]:
        nlls = gain.win.ours.by_seed("nll", "val", gain.win.calibrator)
        nll = fmean([nlls[seed] for seed in shared] or [0])
        return "test" in gain.losses, nll, gain.win.metric == "brier"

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
