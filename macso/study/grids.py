"""A study's `grids` and `sweep`, which change the settings of its methods and data sets."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from macso.config import recipes
from macso.config.merge import Config, merge
from macso.config.parts import ROLES, kind_of
from macso.config.schema import RECIPE, Method, Study
from macso.config.settings import Mistake
from macso.errors import unknown

Point = dict[str, Any]  # one value for each swept setting


def regridded(part: dict[str, Any] | None, study: Study) -> dict[str, Any] | None:
    """A part's settings, with the study's `grids` in place of the lists that they name."""
    if not (part and study.grids):
        return part
    changed = dict(part)
    for setting, value in part.items():
        if isinstance(value, list):
            changed[setting] = list(study.grids.get(f"{part['name']}.{setting}", value))
    return changed


def recipe_of(method: Method, study: Study) -> dict[str, Any]:
    """Likewise for its changes to the recipe."""
    given = study.grids or {}
    searched = [name for name in recipes.axes(method.recipe) if f"recipe.{name}" in given]
    return method.recipe | {name: list(given[f"recipe.{name}"]) for name in searched}


def _settings(config: Config, methods: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Of the methods' parts and recipes: the part's name, each setting, and if it is a grid."""
    for method in (config.methods[name] for name in methods):
        for part in filter(None, (getattr(method, role) for role in ROLES)):
            for setting, value in part.items():
                yield part["name"], setting, isinstance(value, list)
        for setting in method.recipe:
            yield "recipe", setting, setting in recipes.axes(method.recipe)


def check_grids(config: Config, name: str, study: Study) -> None:
    """A grid for a part that the study uses must replace a list, unless it is handed down."""
    place = "studies", name, "grids"
    everywhere = _settings(config, list(config.methods))
    known = {f"{loss}.{setting}" for loss, setting, is_list in everywhere if is_list}
    alternatives = [
        alternative for method in study.methods for alternative in config.alternatives(method)
    ]
    used = list(_settings(config, alternatives))
    losses = {loss for loss, _, _ in used}
    for key in study.grids or ():
        if key not in known:
            raise Mistake(place, unknown("grid", key, sorted(known)))
        loss, _, setting = key.rpartition(".")
        if name == config.top.study and loss in losses and (loss, setting, True) not in used:
            raise Mistake(place, f"no method here has a list for {key}; put the list in the method")


def check_sweep(config: Config, name: str, study: Study) -> None:
    place = "studies", name, "sweep"
    for key in study.sweep:
        role, _, setting = key.partition(".")
        if role not in (*ROLES, "model") and (role not in RECIPE or setting):
            raise Mistake(
                place, unknown("setting", key, [*RECIPE, *(f"{role}.NAME" for role in ROLES)])
            )
        if not any(_has(config, method, key) for method in study.methods):
            raise Mistake(place, f"none of the study's methods has '{key}'")


def _has(config: Config, method: str, key: str) -> bool:
    role, _, setting = key.partition(".")
    if role not in ROLES:
        return True
    for alternative in config.alternatives(method):
        part = getattr(config.methods[alternative], role)
        if not part or setting not in (*part, *kind_of(role, part)[1].model_fields):
            return False
    return True


def sweep_points(config: Config, study: Study, method: str) -> list[Point]:
    """A sweep of a part's setting leaves alone the methods that lack it, such as a baseline."""
    swept = {key: values for key, values in study.sweep.items() if _has(config, method, key)}
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]


def changes_at(point: Point) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a point changes in the data set's entry, and in the method's."""
    of_dataset: dict[str, Any] = {}
    for key, value in sorted(point.items()):  # `model` comes before its settings
        role, _, setting = key.partition(".")
        if key == "model" and isinstance(value, str):
            setting = "name"
        of_dataset = merge(of_dataset, {role: {setting: value} if setting else value})
    of_method = {role: of_dataset.pop(role) for role in ROLES if role in of_dataset}
    return of_dataset, of_method
