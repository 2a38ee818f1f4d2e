"""A study as experiments."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.config import recipes
from macso.config.merge import Config
from macso.config.parts import ROLES
from macso.config.schema import Method, Study
from macso.config.settings import Mistake
from macso.config.views import own_tables
from macso.evaluation.calibrators import usual_calibrators
from macso.evaluation.metrics import own_metric
from macso.evaluation.stored import Scoring, scaled_nll_code
from macso.runs import identity
from macso.runs.run import readable
from macso.study.expand import Expansion
from macso.study.experiment import Experiment
from macso.study.grids import check_grids, recipe_of, regridded, searched_grids
from macso.study.sources import Sources
from macso.system.errors import UserError, unknown
from macso.system.files import digest, slug
from macso.system.user_code import is_own

MAX_RUNS = 100_000
INHERITED = ("seeds", "search_seeds", "shift", "grids", "select")
SCOPE = ("datasets", "methods")


class Plan:
    def __init__(self, config: Config) -> None:
        self.config, self.top = config, config.top
        self.name = str(config.top.study)
        self.study: Study = config.studies[self.name]
        self.folder = self.top.results_dir / slug(self.name)
        self.sources = Sources(config)
        self._included: dict[tuple[str, str], dict[str, Study]] = {}
        with config.blame():
            if self.folder.name == "runs":
                raise Mistake(("study",), "'runs' is the folder of all runs; choose another name")
            self.parts = self._parts(self.name, {}, ())
            self._check_size()
            self._check_grids()
            self.experiments = self._experiments()
            self.scoring = self._scoring()
            self.criteria = sorted({experiment.select for experiment in self.experiments})
            self.methods = list(dict.fromkeys(e.method for e in self.experiments))
            self.datasets = list(dict.fromkeys(e.dataset for e in self.experiments))
            self._check_titles()
            self.baseline = self._role("baseline", "nll") or self.methods[0]
            self.focus = self._role("focus", "fl+macso")

    def _scoring(self) -> Scoring:
        study, calibrators = self.study, self.study.calibrators
        if calibrators is None:
            calibrators = usual_calibrators(
                max(e.source.origins[0].classes for e in self.experiments)
            )
        own = {m.name: own_metric(m.name, m.better == "higher", m.margin) for m in study.metrics}
        scoring = Scoring(study.bins, tuple(dict.fromkeys(calibrators)), own)
        for view in (
            *self.views("tables", scoring).values(),
            *self.views("figures", scoring).values(),
        ):
            if names := [name for name in view.metrics if is_own(name) and name not in own]:
                cause = f"a table or figure shows {names[0]}, so list it here"
                raise Mistake(("studies", self.name, "metrics"), cause)
        for name in scoring.own:
            try:
                identity.Code((name.partition(":")[0],), self.config.folders).name()
            except UserError as error:
                section = "metrics" if name in own else "calibrators"
                raise Mistake(("studies", self.name, section), str(error)) from None
        return replace(scoring, folders=self.config.folders) if scoring.own else scoring

    def folder_of(self, experiment: Experiment) -> Path:
        """Where its selection and scores lie, named by all that decides them."""
        runs = repr(experiment.candidates)  # selection.json holds whole runs, with their paths
        shifts = [(one.source.folder.name, one.name, one.severity) for one in experiment.shifts]
        seeds = experiment.seeds, experiment.search_seeds, experiment.members, experiment.select
        # A stored run may need its table once more, to learn its rows' groups.
        has_groups = experiment.source.grouped and experiment.source.raw.at_hand
        scored = shifts, experiment.averaged, has_groups, self._scoring_code
        name = digest(experiment.key, runs, seeds, experiment.compared_seeds, scored)
        label = readable("-".join(filter(None, experiment.key)))
        return self.folder / "experiments" / f"{label}-{name}".lstrip("-.")

    @cached_property
    def _scoring_code(self) -> str:
        """Of all that lies between the runs and an experiment's files."""
        select = scaled_nll_code() if "scaled-nll" in self.criteria else None
        return digest(self.scoring.shift_name, select, identity.syntax_of("macso.study.scores"))

    def resolved(self) -> dict[str, Any]:
        """The study's part of the config, with nothing left to inherit."""
        config = self.config
        methods = dict.fromkeys(
            m for name in self.methods for m in (name, *config.alternatives(name))
        )
        return self.top.model_dump(mode="json") | {
            "datasets": {
                name: config.datasets[name].model_dump(mode="json") for name in self.datasets
            },
            "methods": {name: config.methods[name].model_dump(mode="json") for name in methods},
            "studies": {name: self._resolved_study(name) for name in self.parts},
        }

    def title_of(self, method: str) -> str:
        return self.config.methods[method].title or method

    def _check_titles(self) -> None:
        named: dict[str, str] = {}
        for method in self.methods:
            other = named.setdefault(self.title_of(method), method)
            if other != method:
                raise Mistake(
                    ("methods", method), f"has the same title as {other}; give it its own"
                )

    def _role(self, role: str, usual: str) -> str | None:
        given = getattr(self.study, role)
        if given is not None and given not in self.methods:
            raise Mistake(("studies", self.name, role), unknown("method", given, self.methods))
        return given or (usual if usual in self.methods else None)

    def _parts(self, name: str, handed: dict[str, Any], above: tuple[str, ...]) -> dict[str, Study]:
        """The studies that it includes, under its seeds, shift and grids, and then itself."""
        if name in above:
            raise Mistake(("studies", name, "include"), f"'{name}' includes itself")
        key = name, digest(handed)
        if key not in self._included:  # or else layers of diamonds would take exponential time
            study = self.config.studies[name].model_copy(update=handed)
            values = {setting: getattr(study, setting) for setting in INHERITED}
            given = {setting: value for setting, value in values.items() if value is not None}
            parts: dict[str, Study] = {}
            for other in study.include:
                for inner, part in self._parts(other, given, (*above, name)).items():
                    if parts.setdefault(inner, part) != part:
                        cause = f"includes {inner} in two ways; give one another name"
                        raise Mistake(("studies", name, "include"), cause)
            self._included[key] = parts | {name: study}
        return self._included[key]

    def _check_grids(self) -> None:
        for name in self.parts:
            check_grids(self.config, name, self._methods_below(name))

    def _methods_below(self, name: str) -> list[str]:
        """Return the methods of a study and of those that it includes, which its grids apply to."""
        return [method for part in self._parts(name, {}, ()).values() for method in part.methods]

    def _resolved_study(self, name: str) -> dict[str, Any]:
        """Leave out the inherited grids that do not apply, since writing those is a mistake."""
        study = self.config.studies[name].model_dump(mode="json")
        if study["grids"]:
            searched = searched_grids(self.config, self._methods_below(name))
            study["grids"] = {key: x for key, x in study["grids"].items() if key in searched}
        return study

    def _check_size(self) -> None:
        """Counted before anything is expanded, so that a huge study is refused at once."""
        runs, config = 0, self.config
        for part in self.parts.values():
            datasets = [config.datasets[name] for name in part.datasets]
            networks = sum((part.seeds or data.seeds) * _points(data.model) for data in datasets)
            methods = sum(
                _points_of(config.methods[alternative], part) + config.methods[name].ensemble - 1
                for name in part.methods
                for alternative in config.alternatives(name)
            )
            runs += networks * methods * math.prod(map(len, part.sweep.values()))
        if runs > MAX_RUNS:
            raise Mistake(("studies", self.name), f"has {runs:,} runs; the limit is {MAX_RUNS:,}")

    def _experiments(self) -> list[Experiment]:
        """Parts may share an experiment. It then gets the shifted sets that any of them wants."""
        found: dict[tuple[str, str, str], Experiment] = {}
        for name, part in self.parts.items():
            for new in Expansion(self.config, self.sources, name, part).experiments():
                old = found.setdefault(new.key, new)
                if _trainings(old) != _trainings(new):
                    cause = f"runs {new.label} on {new.dataset} in two ways; give one another name"
                    raise Mistake(("studies", name), cause)
                if len(new.shifts) > len(old.shifts):
                    found[new.key] = new
        fewest: dict[str, int] = {}
        for one in found.values():
            fewest[one.dataset] = min(fewest.get(one.dataset, one.seeds), one.search_seeds)
        return [replace(one, compared_seeds=fewest[one.dataset]) for one in found.values()]

    def views(self, section: str, scoring: Scoring) -> dict[str, Any]:
        """The `tables` or `figures` to make. An included study's show that study alone."""
        views = (own_tables(scoring) if section == "tables" else {}) | getattr(self.top, section)
        for name, part in self.parts.items():
            for label, view in getattr(part, section).items():
                if view and name != self.name:
                    scope = {key: getattr(view, key) or getattr(part, key) for key in SCOPE}
                    view = view.model_copy(update=scope)
                views[label] = view
        return {label: view for label, view in views.items() if view}


def _points(part: dict[str, Any] | None) -> int:
    return math.prod(len(value) for value in (part or {}).values() if isinstance(value, list))


def _points_of(method: Method, study: Study) -> int:
    recipe = recipe_of(method, study)
    parts = [regridded(getattr(method, role), study) for role in ROLES]
    networks = (
        recipe.get("model") if isinstance(recipe.get("model"), list) else [recipe.get("model")]
    )
    widest = max((_points(n) for n in networks or () if isinstance(n, dict)), default=1)
    return widest * math.prod(map(_points, [*parts, recipes.axes(recipe)]))


def _trainings(experiment: Experiment) -> tuple:
    folders = [candidate.first.folder for candidate in experiment.candidates]
    return folders, experiment.seeds, experiment.search_seeds, experiment.members, experiment.select
