"""Scores as tidy rows: one value to a line."""

from collections.abc import Iterable, Iterator, Sequence

from macso.evaluation.scores import Row

COLUMNS = ("calibrator", "seed", "split", "corruption", "severity", "metric", "class", "value")


def tidy(rows: Iterable[Row], seed: int, classes: Sequence[str] = ()) -> Iterator[tuple]:
    """A shifted row's block is `corruption/severity`, and a list has a value for each class."""
    for row in rows:
        corruption, _, severity = row.get("block", "").rpartition("/")
        place = row["calibrator"], seed, row["split"], corruption, severity
        for metric, value in row["scores"].items():
            if isinstance(value, list):
                yield from ((*place, metric, *pair) for pair in zip(classes, value, strict=True))
            else:
                yield *place, metric, "", value
