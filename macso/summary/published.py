"""The numbers of the paper's appendix."""

import csv
from functools import cache
from pathlib import Path


@cache
def _rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def numbers(dataset: str | None, label: str) -> list[dict[str, str]]:
    """Each row names the appendix's table that it comes from. Values are fractions."""
    return [row for row in _rows() if (row["dataset"], row["method"]) == (dataset, label)]
