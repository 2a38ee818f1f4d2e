"""Paired t-tests over seeds, and Holm's correction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
MIN_SEEDS = 3
NEGLIGIBLE = 1e-5
BySeed = Mapping[int, float]


@dataclass(frozen=True)
class Difference:
    """The mean difference over the seeds that both sides have, with its 95% interval."""

    seeds: int
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    p_adjusted: float = math.nan

    @property
    def doubt(self) -> str:
        """Why the difference is unresolved; empty if it is resolved."""
        if self.seeds < MIN_SEEDS:
            return f"fewer than {MIN_SEEDS} seeds"
        if abs(self.difference) < NEGLIGIBLE:
            return "the difference is under 1e-5"
        return "" if self.p_adjusted <= LEVEL else "not significant after Holm's correction"

    def verdict(self, higher_is_better: bool) -> str:
        if self.doubt:
            return "unresolved"
        return "better" if (self.difference > 0) == higher_is_better else "worse"


def paired(first: BySeed, second: BySeed) -> Difference:
    gaps = np.array([first[seed] - second[seed] for seed in first if seed in second])
    if (count := len(gaps)) < MIN_SEEDS:
        return Difference(count, float(gaps.mean()) if count else math.nan)
    mean, error = float(gaps.mean()), float(gaps.std(ddof=1)) / math.sqrt(count)
    half = error * float(stdtrit(count - 1, 1 - LEVEL / 2))
    p = 2 * float(stdtr(count - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Difference(count, mean, mean - half, mean + half, p)


def holm(family: Sequence[Difference]) -> list[Difference]:
    """The same differences with ``p_adjusted``. Those with too few seeds to test do not count."""
    tested = sorted((d.p, place) for place, d in enumerate(family) if d.seeds >= MIN_SEEDS)
    adjusted, highest = list(family), 0.0
    for rank, (p, place) in enumerate(tested):
        highest = max(highest, min(1.0, (len(tested) - rank) * p))
        adjusted[place] = replace(family[place], p_adjusted=highest)
    return adjusted


def among_best(rivals: Sequence[BySeed], higher_is_better: bool) -> list[bool]:
    """Marks the best mean, and all that cannot be told from it."""
    present = [place for place, values in enumerate(rivals) if values]
    if len(present) < 2:
        return [False] * len(rivals)
    best = (max if higher_is_better else min)(present, key=lambda i: np.mean([*rivals[i].values()]))
    # The data picked the best, so the correction is over every pair that it might have been in.
    pairs = list(combinations(present, 2))
    tests = holm([paired(rivals[a], rivals[b]) for a, b in pairs])
    tied = {best}.union(*(p for p, t in zip(pairs, tests, strict=True) if best in p and t.doubt))
    return [place in tied for place in range(len(rivals))]
