"""Turns scores into the lines of CSV files, with one value on each line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from macso.evaluation.records import Scores
from macso.metrics.resampled import RESAMPLES

COLUMNS = ("calibrator", "seed", "split", "corruption", "severity", "metric", "class", "value")
RESAMPLED_COLUMNS = ("calibrator", "seed", "split", "metric", *map(str, range(RESAMPLES)))


def tidy(rows: Iterable[Scores], seed: int, classes: Sequence[str] = ()) -> Iterator[tuple]:
    """Yield a line of `COLUMNS` for each value."""
    for row in rows:
        key = row.calibrator, seed, row.split, row.set_name, row.severity or ""
        yield from ((*key, metric, "", value) for metric, value in row.values.items())
        by_class = zip(classes, row.classwise_ece, strict=False)
        yield from ((*key, "classwise_ece", name, value) for name, value in by_class)


def tidy_resampled(rows: Iterable[Scores], seed: int) -> Iterator[tuple]:
    """Yield a line of `RESAMPLED_COLUMNS` for each metric. Shifted and OOD sets are averaged."""
    found = defaultdict(list)
    for row in rows:
        for metric, values in row.resampled.items():
            found[row.calibrator, seed, row.split, metric].append(values)
    for place, blocks in found.items():
        # A run stores these as float32. Rounding alike gives a user's files the same digits.
        means = np.array(blocks, np.float32).astype(np.float64).mean(0)
        yield *place, *means.round(10).tolist()
