"""Applies and checks a study's `grids` and `sweep`, and counts the runs that they lead to.

`grids` replaces the values that a method already searches, and cannot add a new search. `sweep`
repeats the study for each value of a setting, and reports every value.
"""

import math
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
    """Return the settings of a loss or other part, with the lists that `grids` names replaced."""
    if not (part and study.grids):
        return part
    changed = dict(part)
    for setting, value in part.items():
        if isinstance(value, list):
            changed[setting] = list(study.grids.get(f"{part['name']}.{setting}", value))
    return changed


def recipe_of(method: Method, study: Study) -> dict[str, Any]:
    """Return a method's changes to the recipe, with the lists that `grids` names replaced."""
    given = study.grids or {}
    searched = [name for name in recipes.axes(method.recipe) if f"recipe.{name}" in given]
    return method.recipe | {name: list(given[f"recipe.{name}"]) for name in searched}


def _settings(config: Config, methods: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Yield the methods' settings, each as its part's name, its name, and whether it is a list."""
    for method in (config.methods[x] for name in methods for x in config.alternatives(name)):
        for part in filter(None, (getattr(method, role) for role in ROLES)):
            for setting, value in part.items():
                yield part["name"], setting, isinstance(value, list)
        for setting in method.recipe:
            yield "recipe", setting, setting in recipes.axes(method.recipe)


def searched_grids(config: Config, methods: list[str]) -> set[str]:
    """Return the names, such as `focal.gamma`, of the lists that these methods search."""
    return {f"{part}.{name}" for part, name, is_list in _settings(config, methods) if is_list}


def check_grids(config: Config, name: str, methods: list[str]) -> None:
    """Refuse a grid that replaces no list of the study's ``methods``, since it would be ignored.

    A study may still inherit such a grid, if it keeps only some of the methods of its `base`.
    """
    place = "studies", name, "grids"
    known = searched_grids(config, list(config.methods))
    used = list(_settings(config, methods))
    entries = [(layer.values.get("studies") or {}).get(name, {}) for layer in config.layers[1:]]
    written = {key for entry in entries for key in entry.get("grids") or ()}
    for key in config.studies[name].grids or ():
        if key not in known:
            raise Mistake(place, unknown("grid", key, sorted(known)))
        part, _, setting = key.rpartition(".")
        has_the_part = name == config.top.study and any(other == part for other, _, _ in used)
        if (key in written or has_the_part) and (part, setting, True) not in used:
            cause = f"no method here has a list for {key}, so it would not be searched"
            raise Mistake(place, f"{cause}; put the list in the method")


def check_sweep(config: Config, name: str, study: Study) -> None:
    """Refuse a sweep over an unknown setting, or over a setting that none of the methods has."""
    place = "studies", name, "sweep"
    for key in study.sweep:
        role, _, setting = key.partition(".")
        if role not in (*ROLES, "model") and (role not in RECIPE or setting):
            known = [*RECIPE, *(f"{role}.NAME" for role in ROLES)]
            raise Mistake(place, unknown("setting", key, known))
        if not any(_applies_to(config, method, key) for method in study.methods):
            raise Mistake(place, f"none of the study's methods has '{key}'")


def _applies_to(config: Config, method: str, key: str) -> bool:
    """Return whether a method has the swept setting. All have those of the recipe and network."""
    role, _, setting = key.partition(".")
    if role not in ROLES:
        return True
    for alternative in config.alternatives(method):
        part = getattr(config.methods[alternative], role)
        if not part or setting not in (*part, *kind_of(role, part)[1].model_fields):
            return False
    return True


def sweep_points(config: Config, study: Study, method: str) -> list[Point]:
    """Return each combination of the swept values that a method is run with.

    A method that lacks a swept setting, such as a baseline, is not repeated for that setting.
    """
    swept = {key: values for key, values in study.sweep.items() if _applies_to(config, method, key)}
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]


def _nested(point: Point) -> dict[str, Any]:
    """Return a point in the form of a config: `{"loss.gamma": 1}` as `{"loss": {"gamma": 1}}`."""
    changes: dict[str, Any] = {}
    for key, value in sorted(point.items()):  # `model` comes before its settings
        role, _, setting = key.partition(".")
        if key == "model" and isinstance(value, str):
            setting = "name"
        changes = merge(changes, {role: {setting: value} if setting else value})
    return changes


def of_dataset(point: Point) -> dict[str, Any]:
    """Return what a point of the sweep changes in the data set's entry."""
    return {key: value for key, value in _nested(point).items() if key not in ROLES}


def of_method(point: Point) -> dict[str, Any]:
    """Return what a point of the sweep changes in the method's entry."""
    return {key: value for key, value in _nested(point).items() if key in ROLES}


def count_runs(config: Config, study: Study) -> int:
    """Return an upper bound on a study's number of runs, without listing the runs."""
    datasets = [config.datasets[name] for name in study.datasets]
    networks = sum((study.seeds or data.seeds) * _grid_size(data.model) for data in datasets)
    methods = sum(
        _count_candidates(config.methods[alternative], study) + config.methods[name].ensemble - 1
        for name in study.methods
        for alternative in config.alternatives(name)
    )
    return networks * methods * math.prod(map(len, study.sweep.values()))


def _grid_size(part: dict[str, Any] | None) -> int:
    """Return the number of combinations of the values that a part's settings list."""
    return math.prod(len(value) for value in (part or {}).values() if isinstance(value, list))


def _count_candidates(method: Method, study: Study) -> int:
    """Return the size of a method's grid. Each of its networks counts like the largest grid."""
    recipe = recipe_of(method, study)
    parts = [regridded(getattr(method, role), study) for role in ROLES]
    model = recipe.get("model")
    networks = model if isinstance(model, list) else [model]
    largest = max((_grid_size(n) for n in networks if isinstance(n, dict)), default=1)
    return largest * math.prod(map(_grid_size, [*parts, recipes.axes(recipe)]))
