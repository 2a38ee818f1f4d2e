"""Keeps the names of the runs that release 0.1.0 trained, whose recipes had no `keep`."""

from typing import Any


def as_first_named(recipe: dict[str, Any]) -> dict[str, Any]:
    """Return a recipe's settings, with ``keep="accuracy"`` replaced by None.

    Release 0.1.0 always kept the most accurate epoch, and had no setting for it. A run's hash
    ignores None, so a recipe that keeps that epoch gets the name that it had in that release.
    """
    return recipe | {"keep": None} if recipe["keep"] == "accuracy" else recipe
