"""Merges the layers of a config, resolves each entry's `base`, and checks the result.

An *entry* is one data set, method or study. docs/studies.md gives the rules of merging.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import Any

from macso.config.datasets import Dataset
from macso.config.layers import Layer
from macso.config.parts import BUILT_IN, ROLES, grid
from macso.config.pretrained_recipe import FOR_SCRATCH, hub_of
from macso.config.schema import Method, Study, Top
from macso.config.settings import Mistake, check, expand_home
from macso.runs.spec import Recipe
from macso.system.errors import UserError, unknown

SECTIONS = {"datasets": "data set", "methods": "method", "studies": "study"}
PATHS = (
    "source",
    "glove_source",
    "encoder_source",
    "model_source",
    "corruptions_source",
    "shifts",
    "ood",
)


def merge(old: Any, new: Any) -> Any:
    """Return ``new`` merged over ``old``. Mappings merge key by key, and other values are replaced.

    A loss or a network with another `name` inherits none of the old settings.
    """
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if "name" in old and new.get("name", old["name"]) != old["name"]:
        return new
    return old | {key: merge(old.get(key), value) for key, value in new.items()}


def _model_name(entry: dict[str, Any]) -> object:
    model = entry.get("model")
    return model.get("name") if isinstance(model, dict) else model


def inherit(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Return an entry's values over its parent's, without the values that no longer apply.

    Inherited milestones scale with the number of epochs. Another optimiser or schedule drops the
    settings of the parent's optimiser or schedule.
    """
    dropped = []
    if child.get("optimizer") not in (None, parent.get("optimizer", Recipe.optimizer)):
        dropped += ["lr", "momentum", "nesterov"]
    if child.get("schedule") not in (None, parent.get("schedule", Recipe.schedule)):
        dropped += ["milestones", "decay"]
    if child.get("encoder") and not parent.get("encoder"):  # these describe pixels or tokens
        dropped += ["model", "crop", "flip", "turn", "mean", "std", "glove_source"]
    if hub_of(child) == "hf" and parent.get("encoder"):  # the text model takes the encoder's place
        dropped += ["encoder", "encoder_source", "prompt"]
    if "model" in dropped or _model_name(child) not in (None, _model_name(parent)):
        dropped += ["model_source"] if _model_name(parent) else []
    if child.keys() & {*ROLES, "recipe", "ensemble", "best_of"}:  # the method is another method
        dropped += ["title"]
    parent = {key: value for key, value in parent.items() if key not in dropped}
    if "epochs" in child and (given := parent.get("milestones")):
        with suppress(TypeError, ValueError, ArithmeticError):  # `check` reports a bad value later
            scale = int(child["epochs"]) / int(parent.get("epochs", Recipe.epochs))
            milestones = given if isinstance(given, list) else [given]
            parent["milestones"] = [max(1, round(epoch * scale)) for epoch in milestones]
    # `loss: focal` is short for `loss: {name: focal}`.
    names = {k: {"name": v} for k, v in child.items() if k in BUILT_IN and isinstance(v, str)}
    return dict(merge(parent, child | names))


class Config:
    """A merged and checked config. Later layers override earlier layers.

    Attributes:
        top: the top-level settings.
        datasets, methods, studies: the checked entries, by their names.
        folders: where users' Python modules are looked for, in order.
        as_typed: for each source's full path, the text that its config file gives.
    """

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self.as_typed: dict[Path, str] = {}
        # The user's files lie between the catalogue and the command line.
        own_layers = layers[1:-1] or layers[-1:]
        self.folders = tuple(dict.fromkeys(Path(layer.folder) for layer in reversed(own_layers)))
        with self.blame():
            merged: dict[str, Any] = {}
            for layer in layers:
                empty = [section for section in SECTIONS if layer.values.get(section) is None]
                merged = merge(merged, {k: v for k, v in layer.values.items() if k not in empty})
            self.top = check(Top, merged)
            self.datasets = self._section("datasets", Dataset)
            self.methods = self._section("methods", Method)
            self.studies = self._section("studies", Study)
            self._check_references()

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Turn a `Mistake` into a `UserError` that also names the file at fault.

        That is the file that sets the longest part of the mistake's place, or the last such file.
        """

        def depth(values: Any, place: tuple[str, ...]) -> int:
            """Count the leading keys of ``place`` that are set, and 1 more for settings there."""
            if place and isinstance(values, dict) and place[0] in values:
                return 1 + depth(values[place[0]], place[1:])
            return int(not place and values != {}) if isinstance(values, dict) else 0

        try:
            yield
        except RecursionError:
            raise UserError("`base` or `include` is nested hundreds of levels deep") from None
        except Mistake as mistake:
            place = mistake.place
            layer = max(reversed(self.layers), key=lambda layer: depth(layer.values, place))
            raise UserError(f"{layer.label}: {mistake}") from None

    def _section(self, section: str, kind: Any) -> dict[str, Any]:
        """Return the entries of a section by their names, each checked as a ``kind``."""
        names = getattr(self.top, section)
        if bad := [name for name in names if not (name.strip() and name.isprintable())]:
            raise Mistake((section,), f"{bad[0]!r} is not a printable name")
        return {name: check(kind, self.entry(section, name), section, name) for name in names}

    def entry(self, section: str, name: str, *changes: dict[str, Any]) -> dict[str, Any]:
        """Return an entry's unchecked values, with each of the ``changes`` merged over them.

        If that gives a pretrained network, the catalogue's recipe for a new network is left out.
        """
        values = reduce(inherit, changes, self._layered(section, name))
        if hub_of(values):
            return reduce(inherit, changes, self._layered(section, name, fine_tunes=True))
        return values

    def _layered(
        self, section: str, name: str, heirs: tuple[str, ...] = (), fine_tunes: bool = False
    ) -> dict[str, Any]:
        """Return an entry's unchecked values, merged over its `base` and over earlier layers.

        ``heirs`` are the entries that are inheriting from this entry, so that a cycle is noticed.
        """
        values: dict[str, Any] = {}
        for layer in self.layers:
            entries = layer.values.get(section) or {}
            if name not in entries:
                continue
            if not isinstance(given := entries[name], dict):
                raise Mistake((section, name), "expected settings as `key: value`")
            own = {k: self._full_paths(v, layer) if k in PATHS else v for k, v in given.items()}
            if (base := str(own.pop("base", name))) != name:
                self.require(section, [base], section, name, "base")
                if base in heirs:
                    raise Mistake((section, name, "base"), f"'{base}' inherits from itself")
                values = self._layered(section, base, (*heirs, name), fine_tunes)
                values.pop("title", None)
            values = inherit(values, own)
            if fine_tunes and layer is self.layers[0] and not hub_of(values):
                values = {key: x for key, x in values.items() if key not in FOR_SCRATCH}
        return values

    def _full_paths(self, value: Any, layer: Layer) -> Any:
        """Return a setting's value with each path joined to the folder of the layer."""
        if isinstance(value, dict):
            # An inner mapping, as in `ood: {digits: {dataset: svhn}}`, holds no path.
            return {
                name: item if isinstance(item, dict) else self._full_paths(item, layer)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._full_paths(item, layer) for item in value]
        if not isinstance(value, str) or not value:
            return value or None
        path = Path(layer.folder) / expand_home(value)
        self.as_typed[path] = value
        return str(path)

    def alternatives(self, method: str) -> list[str]:
        """Return the methods whose grids a method searches: its `best_of`, or else itself."""
        return list(self.methods[method].best_of or [method])

    def require(self, section: str, names: Any, *place: str) -> None:
        """Raise a `Mistake` at ``place`` if a name is no entry of the section."""
        known = getattr(self.top, section)
        if missing := [name for name in names if name is not None and name not in known]:
            raise Mistake(place, unknown(SECTIONS[section], missing[0], known))

    def _check_references(self) -> None:
        """Check that every name of an entry or a part exists, and check each part's settings."""
        if self.top.study is None:
            raise Mistake(("study",), "say which study to run, as `study: NAME`")
        self.require("studies", [self.top.study], "study")
        for name, dataset in self.datasets.items():
            grid("model", dataset.model, "datasets", name, "model")
            borrowed = [ood.dataset for ood in dataset.ood.values() if not isinstance(ood, Path)]
            self.require("datasets", borrowed, "datasets", name, "ood")
        for name, method in self.methods.items():
            place = "methods", name, "best_of"
            self.require("methods", method.best_of, *place)
            if any(self.methods[other].best_of for other in method.best_of):
                raise Mistake(place, "cannot name a method that has a best_of itself")
            if any(self.methods[other].ensemble > 1 for other in method.best_of):
                raise Mistake(place, "cannot name an ensemble. Put `ensemble` beside best_of.")
            for role in ROLES:
                if (part := getattr(method, role)) is not None:
                    grid(role, part, "methods", name, role)
        for section in ("tables", "figures"):
            for name, view in getattr(self.top, section).items():
                if view:
                    self.require("datasets", view.datasets, section, name, "datasets")
                    self.require("methods", view.methods, section, name, "methods")
        for name, study in self.studies.items():
            self.require("studies", study.include, "studies", name, "include")
            for view in filter(None, [study, *study.tables.values(), *study.figures.values()]):
                self.require("datasets", view.datasets, "studies", name, "datasets")
                self.require("methods", view.methods, "studies", name, "methods")
