"""Computes the rows of comparisons.csv, which say which differences between methods are real.

For each data set, metric, split and question, it pairs the two sides' scores by seed, measures the
difference, and asks for a verdict. The stage `aggregate` writes the rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from macso.evaluation.calibrators import SCALED
from macso.evaluation.metrics import OOD_METRICS
from macso.summary.results import Outcome, Results
from macso.verdicts.decisions import Thresholds, Verdict, judge
from macso.verdicts.pairs import Question, questions
from macso.verdicts.statistics import MIN_GROUPS, Difference, paired

COLUMNS = (
    *("dataset", "method", "variant", "calibrator"),
    *("baseline", "baseline_variant", "baseline_calibrator", "split", "metric"),
    *("seeds", "difference", "low", "high", "p", "p_adjusted", "verdict", "reason"),
    *("margin", "p_equivalent", "seeds_needed", "test_data_factor"),
)


def compare(results: Results) -> Iterator[tuple]:
    """Yield the rows of comparisons.csv, with their values in the order of `COLUMNS`."""
    for dataset in results.outline.datasets:
        outcomes = [outcome for outcome in results.of(dataset) if outcome.runs]
        asked = list(questions(results.outline, dataset))
        for metric in results.metrics:
            splits = ["ood"] if metric in OOD_METRICS else ["test", "shift"]
            scored = [split for split in splits if any(o.by_seed(metric, split) for o in outcomes)]
            for split, question in product(scored, asked):
                is_scaled = SCALED in (question.calibrator, question.baseline_calibrator)
                if not (is_scaled and results.ignores_scaling(metric, split)):
                    thresholds = _thresholds(results, outcomes[0], metric, split)
                    yield from _family(results, question, metric, split, thresholds)


def _thresholds(results: Results, outcome: Outcome, name: str, split: str) -> Thresholds:
    """Return the thresholds for a metric, on the data set that ``outcome`` was scored on."""
    metric, counts = results.metrics[name], outcome.data.counts["test"]
    scale = 2 / len(counts) if metric.shrinks_with_classes else 1
    margin = results.outline.margins.get(name, scale * metric.margin)
    rows = sum(counts)
    one_row = scale / (outcome.groups or rows)
    return Thresholds(metric.higher_is_better, margin, rows if split == "test" else None, one_row)


def _family(
    results: Results, question: Question, metric: str, split: str, thresholds: Thresholds
) -> Iterator[tuple]:
    """Yield the rows for one question, metric and split. Holm's correction covers these rows."""
    family: dict[tuple[Outcome, Outcome], Difference] = {}
    for one, other in question.pairs:
        ours, theirs = results.outcomes[one.key], results.outcomes[other.key]
        gaps = _gaps(ours, theirs, question, metric, split)
        if not gaps:
            continue
        weighted = [
            ours.resampled.get((metric, split, question.calibrator, seed), np.nan)
            - theirs.resampled.get((metric, split, question.baseline_calibrator, seed), np.nan)
            for seed in gaps
        ]
        # The first release stored no resampled scores, and a metric may be undefined on a resample.
        table = None if any(np.isnan(row).any() for row in weighted) else np.array(weighted)
        by_seed = np.array(list(gaps.values()))
        family[ours, theirs] = paired(by_seed, table, ours.data.rows("test"), ours.groups)
    verdicts = judge(list(family.values()), thresholds)
    for ((ours, theirs), difference), tested in zip(family.items(), verdicts, strict=True):
        verdict = _qualified(tested, ours, theirs, metric)
        if difference.mean == 0 and _are_identical(ours, theirs, question):
            verdict = Verdict("equivalent", "the predictions are identical", tested.p_adjusted)
        yield (
            *(*ours.entry.key, question.calibrator),
            *(theirs.entry.method, theirs.entry.variant, question.baseline_calibrator),
            *(split, metric, difference.seeds, difference.mean, *difference.interval, difference.p),
            *(verdict.p_adjusted, verdict.word, verdict.reason, thresholds.margin),
            *(verdict.p_equivalent, verdict.seeds_needed, verdict.test_data_factor),
        )


def _gaps(
    ours: Outcome, theirs: Outcome, question: Question, metric: str, split: str
) -> dict[int, float]:
    """Return the difference between two experiments' scores on each seed that both have."""
    first = ours.by_seed(metric, split, question.calibrator)
    second = theirs.by_seed(metric, split, question.baseline_calibrator)
    return {seed: first[seed] - second[seed] for seed in first if seed in second}


def _are_identical(ours: Outcome, theirs: Outcome, question: Question) -> bool:
    """Return whether two experiments predict the same probabilities on the test set.

    Only the same probabilities give exactly the same NLL and Brier score on every seed.
    """
    by_metric = (_gaps(ours, theirs, question, metric, "test") for metric in ("nll", "brier"))
    return all(set(gaps.values()) == {0} for gaps in by_metric)


def _qualified(verdict: Verdict, ours: Outcome, theirs: Outcome, metric: str) -> Verdict:
    """Return the verdict, withdrawn or annotated for what the statistical test cannot see."""
    if ours.groups and ours.groups < MIN_GROUPS:
        verdict = Verdict("unresolved", f"the test rows are of fewer than {MIN_GROUPS} groups")
    ahead = {"better": ours, "worse": theirs}.get(verdict.word)
    # A constant guess can be well calibrated for nothing, but a win in a proper score is real.
    if (
        ahead
        and ahead.learnt_nothing
        and not (ahead.entry.reference and metric in ("nll", "brier"))
    ):
        reason = "the side that is ahead learnt nothing"
        verdict = replace(verdict, word="unresolved", reason=reason)
    if ours.summary.diverged or theirs.summary.diverged:
        reasons = filter(None, (verdict.reason, "seeds that diverged are left out"))
        verdict = replace(verdict, reason="; ".join(reasons))
    return verdict
