"""Which experiments are compared with which."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from macso.evaluation.calibrators import RAW
from macso.report.outline import Entry, Outline

# The method's calibrator and the baseline's: as trained, against the fair baseline, both scaled.
PAIRINGS = ((RAW, RAW), (RAW, "temperature"), ("temperature", "temperature"))


class Pair(NamedTuple):
    method: Entry
    calibrator: str
    baseline: Entry
    baseline_calibrator: str


def comparable(one: Entry, other: Entry) -> bool:
    """The same data, network and recipe; and the same value of a sweep that both are in."""
    return one.setup == other.setup and (one.variant == other.variant or one.sweep != other.sweep)


def pairs(outline: Outline, dataset: str) -> Iterator[Pair]:
    """The baseline scaled against itself, each method against it, and the focus against rivals."""
    entries = [entry for entry in outline.entries if entry.dataset == dataset]
    for one, other in product(entries, repeat=2):
        if one is other and one.method == outline.baseline:
            yield Pair(one, "temperature", other, RAW)
        elif one.method == other.method or not comparable(one, other):
            continue
        elif other.method == outline.baseline:
            yield from (Pair(one, ours, other, theirs) for ours, theirs in PAIRINGS)
        elif one.method == outline.focus and other.sweep in ("", one.sweep):
            yield Pair(one, RAW, other, RAW)
