"""The merged, checked config."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from macso.config.layers import Layer
from macso.config.parts import BUILT_IN, ROLES, grid
from macso.config.schema import Dataset, Method, Study, Top
from macso.config.settings import Mistake, at_home, check
from macso.system.errors import UserError, unknown

SECTIONS = {"datasets": "data set", "methods": "method", "studies": "study"}
PATHS = ("source", "glove_source", "encoder_source", "corruptions_source", "shifts", "ood")


def merge(old: Any, new: Any) -> Any:
    """Mappings merge. A loss or model of another name does not inherit the old one's settings."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if "name" in old and new.get("name", old["name"]) != old["name"]:
        return new
    return old | {key: merge(old.get(key), value) for key, value in new.items()}


def inherit(parent: dict[str, Any], child: dict[str, Any]) -> dict[str, Any]:
    """Milestones scale with epochs. Another optimiser or schedule drops the old one's settings."""
    parent = dict(parent)
    if "epochs" in child and parent.get("milestones"):
        with suppress(TypeError, ValueError, ArithmeticError):  # the check reports these
            scale = int(child["epochs"]) / int(
                parent.get("epochs", Dataset.model_fields["epochs"].default)
            )
            given = parent["milestones"]
            milestones = given if isinstance(given, list) else [given]
            parent["milestones"] = [max(1, round(m * scale)) for m in milestones]
    if child.get("optimizer") not in (None, parent.get("optimizer", "sgd")):
        parent.pop("lr", None)
        parent.pop("momentum", None)
        parent.pop("nesterov", None)
    if child.get("schedule") not in (None, parent.get("schedule", "step")):
        parent.pop("milestones", None)
        parent.pop("decay", None)
    if child.get("encoder") and not parent.get("encoder"):  # what was said of pixels or tokens
        for name in ("model", "crop", "flip", "turn", "mean", "std", "glove_source"):
            parent.pop(name, None)
    if child.keys() & {*ROLES, "recipe", "ensemble", "best_of"}:  # it may no longer be true
        parent.pop("title", None)
    names = {k: {"name": v} for k, v in child.items() if k in BUILT_IN and isinstance(v, str)}
    return dict(merge(parent, child | names))


class Config:
    """Later layers go over earlier ones; the first is the catalogue."""

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self.as_typed: dict[Path, str] = {}  # each source's path, as its file has it
        files = layers[1:-1]  # between the catalogue and the command line
        self.folders = tuple(dict.fromkeys(Path(layer.folder) for layer in reversed(files)))
        self.folders = self.folders or (Path(layers[-1].folder),)
        with self.blame():
            merged: dict[str, Any] = {}
            for layer in layers:
                given = {
                    k: v for k, v in layer.values.items() if v is not None or k not in SECTIONS
                }
                merged = merge(merged, given)
            self.top = check(Top, merged)
            self.datasets = self._section("datasets", Dataset)
            self.methods = self._section("methods", Method)
            self.studies = self._section("studies", Study)
            self._check_references()

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Add to a mistake the last file that reaches deepest into its place."""

        def depth(values: Any, place: tuple[str, ...]) -> int:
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
        names = getattr(self.top, section)
        if bad := [name for name in names if not (name.strip() and name.isprintable())]:
            raise Mistake((section,), f"{bad[0]!r} is not a printable name")
        return {name: check(kind, self.entry(section, name), section, name) for name in names}

    def entry(self, section: str, name: str, heirs: tuple[str, ...] = ()) -> dict[str, Any]:
        """An entry's values, over those of its base and of earlier layers."""
        values: dict[str, Any] = {}
        for layer in self.layers:
            entries = layer.values.get(section) or {}
            if name not in entries:
                continue
            if not isinstance(entries[name], dict):
                raise Mistake((section, name), "expected settings as `key: value`")
            own = {k: self._anchor(v, layer) if k in PATHS else v for k, v in entries[name].items()}
            if (base := str(own.pop("base", name))) != name:
                self.require(section, [base], section, name, "base")
                if base in heirs:
                    raise Mistake((section, name, "base"), f"'{base}' inherits from itself")
                values = self.entry(section, base, (*heirs, name))
                values.pop("title", None)
            values = inherit(values, own)
        return values

    def _anchor(self, value: Any, layer: Layer) -> Any:
        if isinstance(value, dict):
            # A mapping within this one names a data set, and no path.
            return {
                k: x if isinstance(x, dict) else self._anchor(x, layer) for k, x in value.items()
            }
        if isinstance(value, list):
            return [self._anchor(item, layer) for item in value]
        if not isinstance(value, str) or not value:
            return value or None
        path = Path(layer.folder) / at_home(value)
        self.as_typed[path] = value
        return str(path)

    def alternatives(self, method: str) -> list[str]:
        """The methods whose grids a method searches."""
        return list(self.methods[method].best_of or [method])

    def require(self, section: str, names: Any, *place: str) -> None:
        known = getattr(self.top, section)
        if missing := [name for name in names if name is not None and name not in known]:
            raise Mistake(place, unknown(SECTIONS[section], missing[0], known))

    def _check_references(self) -> None:
        if self.top.study is None:
            raise Mistake(("study",), "say which study to run, as `study: NAME`")
        self.require("studies", [self.top.study], "study")
        for name, dataset in self.datasets.items():
            grid("model", dataset.model, "datasets", name, "model")
            parents = [one.dataset for one in dataset.ood.values() if not isinstance(one, Path)]
            self.require("datasets", parents, "datasets", name, "ood")
        for name, method in self.methods.items():
            self.require("methods", method.best_of, "methods", name, "best_of")
            if any(self.methods[other].best_of for other in method.best_of):
                raise Mistake(("methods", name, "best_of"), "cannot name another best_of")
            if any(self.methods[other].ensemble > 1 for other in method.best_of):
                cause = "cannot name an ensemble; put `ensemble` beside best_of"
                raise Mistake(("methods", name, "best_of"), cause)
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
