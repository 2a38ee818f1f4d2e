"""Lists which experiments are compared, and with which calibrators.

An example of a question is "does a method as trained beat the baseline with temperature scaling?".
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from macso.evaluation.calibrators import RAW, SCALED
from macso.summary.outline import Entry, Outline

# The pairs of a method's calibrator and the baseline's calibrator that the report draws: both as
# trained, the method as trained against the fair baseline, and both scaled.
PAIRINGS = ((RAW, RAW), (RAW, SCALED), (SCALED, SCALED))


class Question(NamedTuple):
    """Comparisons that, on one split and in one metric, form a family for Holm's correction."""

    calibrator: str
    baseline_calibrator: str
    pairs: list[tuple[Entry, Entry]]  # each experiment, and the experiment that it is compared with


def comparable(one: Entry, other: Entry) -> bool:
    """Return whether two experiments share their data, network and recipe.

    If both belong to the same sweep, they must also have the same value of it.
    """
    return one.setup == other.setup and (one.variant == other.variant or one.sweep != other.sweep)


def questions(outline: Outline, dataset: str) -> Iterator[Question]:
    """Yield the questions that a study asks of one data set."""
    entries = [entry for entry in outline.entries if entry.dataset == dataset]
    pairs = [(a, b) for a, b in permutations(entries, 2) if comparable(a, b)]
    pairs = [(a, b) for a, b in pairs if a.method != b.method]
    of_references = [(a, b) for a, b in pairs if a.reference and b.method == outline.baseline]
    pairs = [(a, b) for a, b in pairs if not (a.reference or b.reference)]
    against_baseline = [(a, b) for a, b in pairs if b.method == outline.baseline]
    baselines = [(entry, entry) for entry in entries if entry.method == outline.baseline]
    yield Question(RAW, RAW, against_baseline)
    if SCALED in outline.calibrators:
        yield Question(SCALED, RAW, baselines)
        yield Question(RAW, SCALED, against_baseline)
    for calibrator in outline.calibrators:
        yield Question(calibrator, calibrator, against_baseline)
    # The references have families of their own, so that they change no verdict on a method.
    if SCALED in outline.calibrators:
        yield Question(RAW, SCALED, of_references)
    for calibrator in (RAW, *outline.calibrators):
        yield Question(calibrator, calibrator, of_references)
    if outline.focus != outline.baseline:
        pairs = [(a, b) for a, b in pairs if a.method == outline.focus and b.sweep in ("", a.sweep)]
        yield Question(RAW, RAW, [(a, b) for a, b in pairs if b.method != outline.baseline])
