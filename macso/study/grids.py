"""A study's `grids` and `sweep`, which change the settings of its methods and data sets."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from macso.config import recipes
from macso.config.merge import Config, merge
from macso.config.parts import ROLES, kind_of
from macso.config.schema import RECIPE, Method, Study
from macso.config.settings import Mistake
from macso.system.errors import unknown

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


def searched_grids(config: Config, methods: list[str]) -> set[str]:
    """Return the names, such as `focal.gamma`, of the lists that these methods search."""
    used = _settings(config, [x for method in methods for x in config.alternatives(method)])
    return {f"{part}.{setting}" for part, setting, is_list in used if is_list}


def check_grids(config: Config, name: str, methods: list[str]) -> None:
    """Refuse a grid that replaces no list of the study's ``methods``, since it would be ignored.

    A study may still inherit such a grid, if it keeps only some of the methods of its `base`.
    """
    place = "studies", name, "grids"
    known = searched_grids(config, list(config.methods))
    used = list(_settings(config, [x for method in methods for x in config.alternatives(method)]))
    entries = [(layer.values.get("studies") or {}).get(name, {}) for layer in config.layers[1:]]
    written = {key for entry in entries for key in entry.get("grids") or ()}
    for key in config.studies[name].grids or ():
        if key not in known:
            raise Mistake(place, unknown("grid", key, sorted(known)))
        part, _, setting = key.rpartition(".")
        has_the_part = name == config.top.study and any(other == part for other, _, _ in used)
        if (key in written or has_the_part) and (part, setting, True) not in used:
            raise Mistake(
                place,
                f"no method here has a list for {key}, so it would not be searched; put the list "
                "in the method",
            )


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
