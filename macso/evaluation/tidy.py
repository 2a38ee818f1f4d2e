"""Scores as tidy rows, in the CSV files that the report reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from macso.evaluation.scores import Row
from macso.metrics.resampled import RESAMPLES

COLUMNS = ("calibrator", "seed", "split", "corruption", "severity", "metric", "class", "value")
RESAMPLED_COLUMNS = ("calibrator", "seed", "split", "metric", *map(str, range(RESAMPLES)))


def corruption_of(row: Row) -> str:
    """A shifted row's block is `corruption/severity`."""
    return str(row.get("block", "").rpartition("/")[0])


def tidy(rows: Iterable[Row], seed: int, classes: Sequence[str] = ()) -> Iterator[tuple]:
    """One value to a line. A list has a value for each class."""
    for row in rows:
        severity = row.get("block", "").rpartition("/")[2]
        place = row["calibrator"], seed, row["split"], corruption_of(row), severity
        for metric, value in row["scores"].items():
            if isinstance(value, list):
                yield from ((*place, metric, *pair) for pair in zip(classes, value, strict=True))
            else:
                yield *place, metric, "", value


def tidy_resampled(rows: Iterable[Row], seed: int) -> Iterator[tuple]:
    """A metric to a line, and a weighting to a column. Shifted rows are averaged."""
    found = defaultdict(list)
    for row in rows:
        for metric, values in row.get("resampled", {}).items():
            found[row["calibrator"], seed, row["split"], metric].append(values)
    for place, blocks in found.items():
        # As float32, which is how a run stores them, so that a user's files give the same digits.
        means = np.array(blocks, np.float32).astype(np.float64).mean(0)
        yield *place, *means.round(10).tolist()
