"""Reads published.csv, which holds the results in the appendix of MACSO's paper."""

import csv
from functools import cache
from pathlib import Path


@cache
def _rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def numbers(dataset: str | None, label: str) -> list[dict[str, str]]:
    """Return the rows of published.csv for one data set and method.

    Each row names the table of the appendix that it comes from. Values are fractions, not percent.
    """
    return [row for row in _rows() if (row["dataset"], row["method"]) == (dataset, label)]
