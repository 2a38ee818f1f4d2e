"""Which differences between methods are real."""

from collections.abc import Iterator
from itertools import product

from macso.evaluation.metrics import METRICS
from macso.report.pairs import Pair, pairs
from macso.report.results import Results
from macso.report.statistics import Difference, holm, paired

COLUMNS = (
    *("dataset", "method", "variant", "calibrator"),
    *("baseline", "baseline_variant", "baseline_calibrator", "split", "metric"),
    *("seeds", "difference", "low", "high", "p", "p_adjusted", "verdict", "reason"),
)


def compare(results: Results) -> Iterator[tuple]:
    """The rows of comparisons.csv.

    A family, for Holm's correction, is every comparison on one data set and metric.
    """
    for dataset, metric in product(results.outline.datasets, METRICS):
        family, tests = [], []
        for split, pair in product(("test", "shift"), pairs(results.outline, dataset)):
            ours = results.outcomes[pair.method.key].by_seed(metric, split, pair.calibrator)
            baseline = results.outcomes[pair.baseline.key]
            theirs = baseline.by_seed(metric, split, pair.baseline_calibrator)
            if len(ours) and len(theirs):
                family.append((pair, split))
                tests.append(paired(ours.to_dict(), theirs.to_dict()))
        for (pair, split), test in zip(family, holm(tests), strict=True):
            yield _row(results, pair, split, metric, test)


def _row(results: Results, pair: Pair, split: str, metric: str, test: Difference) -> tuple:
    reasons = [test.doubt] if test.doubt else []
    verdict = test.verdict(METRICS[metric].higher_is_better)
    winner = {"better": pair.method, "worse": pair.baseline}.get(verdict)
    if winner and results.outcomes[winner.key].learnt_nothing:
        verdict, reasons = "unresolved", ["the side that is ahead learnt nothing"]
    if any(results.outcomes[side.key].summary.diverged for side in (pair.method, pair.baseline)):
        reasons.append("seeds that diverged are left out")
    return (
        *(*pair.method.key, pair.calibrator),
        *(pair.baseline.method, pair.baseline.variant, pair.baseline_calibrator, split, metric),
        *(test.seeds, test.difference, test.low, test.high, test.p, test.p_adjusted),
        verdict,
        "; ".join(reasons),
    )
