"""A method's changes to a data set's recipe, as a grid."""

from dataclasses import dataclass
from typing import Any

from macso.config.parts import at_edge, points

LISTS = ("milestones", "mean", "std")  # one value of these is a list, so their grid is one of lists


@dataclass(frozen=True)
class Variation:
    """One point of the grid."""

    changes: dict[str, Any]
    searched: dict[str, Any]
    edges: list[str]


def axes(recipe: dict[str, Any]) -> dict[str, list[Any]]:
    """The settings that are searched."""
    return {
        name: values
        for name, values in recipe.items()
        if isinstance(values, list)
        and (name not in LISTS or any(isinstance(x, list) for x in values))
    }


def variations(recipe: dict[str, Any], *place: str) -> list[Variation]:
    lists = axes(recipe)
    return [
        Variation(
            changes=recipe | point,
            searched={name: value for name, value in point.items() if len(lists[name]) > 1},
            edges=[name for name, value in point.items() if at_edge(value, lists[name])],
        )
        for point in points(lists, *place)
    ]
