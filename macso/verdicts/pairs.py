"""Which experiments are compared with which, question by question."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from macso.evaluation.calibrators import RAW, SCALED
from macso.summary.outline import Entry, Outline

# The method's calibrator and the baseline's: as trained, against the fair baseline, both scaled.
PAIRINGS = ((RAW, RAW), (RAW, SCALED), (SCALED, SCALED))


class Question(NamedTuple):
    """With a split and a metric, this is a family for Holm's correction."""

    calibrator: str
    baseline_calibrator: str
    pairs: list[tuple[Entry, Entry]]  # a method, and what it is compared with


def comparable(one: Entry, other: Entry) -> bool:
    """The same data, network and recipe; and the same value of a sweep that both are in."""
    return one.setup == other.setup and (one.variant == other.variant or one.sweep != other.sweep)


def questions(outline: Outline, dataset: str) -> Iterator[Question]:
    entries = [entry for entry in outline.entries if entry.dataset == dataset]
    pairs = [
        (a, b) for a, b in permutations(entries, 2) if a.method != b.method and comparable(a, b)
    ]
    against_baseline = [(a, b) for a, b in pairs if b.method == outline.baseline]
    baselines = [(entry, entry) for entry in entries if entry.method == outline.baseline]
    yield Question(RAW, RAW, against_baseline)
    if SCALED in outline.calibrators:
        yield Question(SCALED, RAW, baselines)
        yield Question(RAW, SCALED, against_baseline)
    for calibrator in outline.calibrators:
        yield Question(calibrator, calibrator, against_baseline)
    if outline.focus != outline.baseline:
        rivals = [
            (a, b) for a, b in pairs if a.method == outline.focus and b.sweep in ("", a.sweep)
        ]
        yield Question(RAW, RAW, [(a, b) for a, b in rivals if b.method != outline.baseline])
