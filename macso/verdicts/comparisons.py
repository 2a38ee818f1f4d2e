"""Which differences between methods are real."""

import csv
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from macso.evaluation.calibrators import SCALED
from macso.evaluation.metrics import OOD_METRICS
from macso.metrics.inputs import Array
from macso.summary.outline import Entry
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
Resampled = dict[tuple[str, str, str, int], Array]  # by metric, split, calibrator and seed


def _resampled(entry: Entry) -> Resampled:
    found = {}
    for path in entry.resample_files:
        _, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        for calibrator, seed, split, metric, *values in rows:
            found[metric, split, calibrator, int(seed)] = np.array(
                [x or "nan" for x in values], float
            )
    return found


def compare(results: Results) -> Iterator[tuple]:
    """The rows of comparisons.csv."""
    for dataset in results.outline.datasets:
        outcomes = [outcome for outcome in results.of(dataset) if outcome.runs]
        if not outcomes:
            continue
        resampled = {outcome.entry.key: _resampled(outcome.entry) for outcome in outcomes}
        asked = list(questions(results.outline, dataset))
        for metric, split in _scored(results, outcomes):
            thresholds = _thresholds(results, outcomes[0], metric, split)
            unmoved = results.ignores_scaling(metric, split)
            for question in asked:
                if not (unmoved and SCALED in question[:2]):
                    yield from _family(results, resampled, question, metric, split, thresholds)


def _scored(results: Results, outcomes: list[Outcome]) -> Iterator[tuple[str, str]]:
    for metric in results.metrics:
        for split in ("ood",) if metric in OOD_METRICS else ("test", "shift"):
            if any(len(outcome.by_seed(metric, split)) for outcome in outcomes):
                yield metric, split


def _thresholds(results: Results, outcome: Outcome, name: str, split: str) -> Thresholds:
    metric, counts = results.metrics[name], outcome.data.counts["test"]
    scale = 2 / len(counts) if metric.shrinks_with_classes else 1
    margin = results.outline.margins.get(name, scale * metric.margin)
    rows = sum(counts)
    one_row = scale / (outcome.groups or rows)
    return Thresholds(metric.higher_is_better, margin, rows if split == "test" else None, one_row)


def _family(
    results: Results,
    resampled: dict[tuple[str, str, str], Resampled],
    question: Question,
    metric: str,
    split: str,
    thresholds: Thresholds,
) -> Iterator[tuple]:
    sides: list[tuple[Outcome, Outcome]] = []
    family: list[Difference] = []
    for one, other in question.pairs:
        ours, theirs = results.outcomes[one.key], results.outcomes[other.key]
        first = ours.by_seed(metric, split, question.calibrator)
        second = theirs.by_seed(metric, split, question.baseline_calibrator)
        seeds = [seed for seed in first if seed in second]
        if not seeds:
            continue
        try:
            weighted = np.array(
                [
                    resampled[one.key][metric, split, question.calibrator, seed]
                    - resampled[other.key][metric, split, question.baseline_calibrator, seed]
                    for seed in seeds
                ]
            )
        except KeyError:  # the first release stored none
            weighted = None
        if weighted is not None and np.isnan(weighted).any():  # a metric that is not always defined
            weighted = None
        sides.append((ours, theirs))
        gaps = np.array([first[seed] - second[seed] for seed in seeds])
        family.append(paired(gaps, weighted, ours.data.rows("test"), ours.groups))
    for (ours, theirs), difference, found in zip(
        sides, family, judge(family, thresholds), strict=True
    ):
        verdict = _qualified(found, ours, theirs)
        if difference.mean == 0 and _are_identical(ours, theirs, question):
            verdict = Verdict("equivalent", "the predictions are identical", found.p_adjusted)
        yield (
            *(*ours.entry.key, question.calibrator),
            *(*theirs.entry.key[1:], question.baseline_calibrator, split, metric),
            *(difference.seeds, difference.mean, *difference.interval, difference.p),
            *(verdict.p_adjusted, verdict.word, verdict.reason, thresholds.margin),
            *(verdict.p_equivalent, verdict.seeds_needed, verdict.test_data_factor),
        )


def _are_identical(ours: Outcome, theirs: Outcome, question: Question) -> bool:
    """Only the same probabilities give exactly the same NLL and Brier score on every seed."""
    for metric in ("nll", "brier"):
        first = ours.by_seed(metric, "test", question.calibrator)
        second = theirs.by_seed(metric, "test", question.baseline_calibrator)
        shared = first.keys() & second.keys()
        if not shared or any(first[seed] != second[seed] for seed in shared):
            return False
    return True


def _qualified(verdict: Verdict, ours: Outcome, theirs: Outcome) -> Verdict:
    if ours.groups and ours.groups < MIN_GROUPS:
        verdict = Verdict("unresolved", f"the test rows are of fewer than {MIN_GROUPS} groups")
    ahead = {"better": ours, "worse": theirs}.get(verdict.word)
    if ahead and ahead.learnt_nothing:
        verdict = replace(
            verdict, word="unresolved", reason="the side that is ahead learnt nothing"
        )
    if ours.summary.diverged or theirs.summary.diverged:
        reasons = filter(None, (verdict.reason, "seeds that diverged are left out"))
        verdict = replace(verdict, reason="; ".join(reasons))
    return verdict
