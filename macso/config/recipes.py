"""Expands settings that are given as lists into the points of a grid search.

The lists may stand in a method's `recipe`, or in the settings of a part such as a loss.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from macso.config.settings import Mistake

MAX_GRID = 10_000
# One value of these settings is already a list, so only a list of lists is searched.
LIST_SETTINGS = ("milestones", "mean", "std")


@dataclass(frozen=True)
class Variation:
    """One point of a grid."""

    changes: dict[str, Any]  # every setting that was given, with one value in place of each list
    searched: dict[str, Any]  # the settings whose lists have several values
    edges: list[str]  # the searched settings that have the smallest or largest value of their list


def axes(recipe: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the lists of values that a method's `recipe` searches, by the setting's name."""
    return {
        name: values
        for name, values in recipe.items()
        if isinstance(values, list)
        and (name not in LIST_SETTINGS or any(isinstance(value, list) for value in values))
    }


def combinations(given: dict[str, Any], lists: dict[str, Any], *place: str) -> list[Variation]:
    """Return the ``given`` settings once for each combination of the values in ``lists``."""
    size = math.prod(map(len, lists.values()))
    if not 0 < size <= MAX_GRID:
        raise Mistake(place, f"a grid must have from 1 to {MAX_GRID:,} points, not {size:,}")
    found = []
    for values in product(*lists.values()):
        point = dict(zip(lists, values, strict=True))
        searched = {name: value for name, value in point.items() if len(lists[name]) > 1}
        edges = [name for name, value in point.items() if _at_edge(value, lists[name])]
        found.append(Variation(given | point, searched, edges))
    return found


def _at_edge(value: object, values: list[Any]) -> bool:
    """Return whether a value is the smallest or the largest of several different numbers."""
    are_numbers = all(type(item) in (int, float) for item in values)
    return are_numbers and len(set(values)) > 1 and value in (min(values), max(values))
