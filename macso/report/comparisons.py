"""Which differences between methods are real."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from macso.evaluation.metrics import METRICS
from macso.report.outcomes import Outcome
from macso.report.statistics import Difference, holm, paired
from macso.report.units import UNITS

COLUMNS = (
    "dataset,method,variant,calibrator,baseline,baseline_variant,baseline_calibrator,split,metric,"
    "seeds,difference,low,high,p,p_adjusted,verdict,reason"
)
# The method's calibrator and the baseline's: as trained, against the fair baseline, both scaled.
PAIRINGS = (("none", "none"), ("none", "temperature"), ("temperature", "temperature"))


@dataclass(frozen=True)
class Comparison:
    """``method`` minus ``baseline``."""

    method: Outcome
    baseline: Outcome
    calibrators: tuple[str, str]
    split: str
    metric: str
    test: Difference

    @property
    def verdict(self) -> str:
        return self.test.verdict(METRICS[self.metric].higher_is_better)

    def row(self) -> tuple:
        ours, theirs, test = self.method.cell, self.baseline.cell, self.test
        diverged = self.method.diverged or self.baseline.diverged
        reasons = test.doubt, "seeds that diverged are left out" if diverged else ""
        return (
            *(ours.dataset, ours.method, ours.variant, self.calibrators[0]),
            *(theirs.method, theirs.variant, self.calibrators[1], self.split, self.metric),
            *(test.seeds, test.difference, test.low, test.high, test.p, test.p_adjusted),
            self.verdict,
            "; ".join(filter(None, reasons)),
        )


def _comparable(one: Outcome, other: Outcome) -> bool:
    """The same data, network and recipe; and the same value of a sweep that both are in."""
    a, b = one.cell, other.cell
    trained = [
        (c.candidates[0].training.recipe, {repr(x.training.model) for x in c.candidates})
        for c in (a, b)
    ]
    same_value = a.variant == b.variant or a.sweep != b.sweep
    return trained[0] == trained[1] and same_value


def _pairs(
    outcomes: list[Outcome], baseline: str, focus: str | None
) -> Iterator[tuple[Outcome, Outcome, tuple[str, str]]]:
    for one, other in product(outcomes, repeat=2):
        if one.cell.method == other.cell.method:
            if one is other and one.cell.method == baseline:
                yield one, other, ("temperature", "none")
        elif other.cell.method == baseline:
            if _comparable(one, other):
                yield from ((one, other, pairing) for pairing in PAIRINGS)
        elif (
            one.cell.method == focus
            and other.cell.sweep in ("", one.cell.sweep)
            and _comparable(one, other)
        ):
            yield one, other, PAIRINGS[0]


def compare(outcomes: list[Outcome], baseline: str, focus: str | None) -> list[Comparison]:
    """Each method against the baseline, and the focus against each rival.

    A family, for Holm's correction, is every comparison on one data set and metric.
    """
    comparisons = []
    for dataset in dict.fromkeys(outcome.cell.dataset for outcome in outcomes):
        pairs = list(_pairs([o for o in outcomes if o.cell.dataset == dataset], baseline, focus))
        for metric in UNITS:
            family, tests = [], []
            for split, (one, other, pairing) in product(("test", "shift"), pairs):
                sides = (
                    one.by_seed(metric, split, pairing[0]),
                    other.by_seed(metric, split, pairing[1]),
                )
                if all(sides):
                    family.append((one, other, pairing, split, metric))
                    tests.append(paired(*sides))
            comparisons += [Comparison(*of, t) for of, t in zip(family, holm(tests), strict=True)]
    return comparisons
