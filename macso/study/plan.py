"""The plan of a study: its experiments, how they are scored, and its tables and figures.

Every command that takes a study begins by making a `Plan`, which also finds the mistakes in the
study's config. How far the plan has been carried out is the matter of `progress`.
"""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.config.merge import Config
from macso.config.schema import Study
from macso.config.settings import Mistake
from macso.config.views import own_tables
from macso.evaluation.calibrators import usual_calibrators
from macso.evaluation.metrics import own_metric
from macso.evaluation.stored import Scoring, scaled_nll_code
from macso.runs import identity
from macso.runs.run import readable
from macso.study.assessments import check_positive_and_subgroups
from macso.study.expand import check_module, expand
from macso.study.experiment import Experiment
from macso.study.grids import check_grids, count_runs, searched_grids
from macso.study.references import REFERENCES
from macso.study.sources import Sources
from macso.system.errors import unknown
from macso.system.files import digest, slug
from macso.system.user_code import is_user_code

MAX_RUNS = 100_000
INHERITED = (
    "seeds",
    "search_seeds",
    "shift",
    "grids",
    "select",
    "references",
)  # by an included study
SCOPE = ("datasets", "methods")  # the settings that limit what a table or figure shows


class Plan:
    """The study that a config selects, expanded into experiments.

    Attributes:
        folder: the folder of the study's scores and report.
        parts: the studies that it includes and then the study itself, by name.
        source_at: the data sets that are trained on, by their prepared folders.
        criteria: the validation scores by which its experiments choose their settings.
        baseline: the method that the other methods are compared with.
        focus: the method that the study is about, if there is one.
    """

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
            # Counting comes before expanding, so that a huge study is refused at once.
            if (runs := sum(count_runs(config, part) for part in self.parts.values())) > MAX_RUNS:
                cause = f"has {runs:,} runs; the limit is {MAX_RUNS:,}"
                raise Mistake(("studies", self.name), cause)
            for name in self.parts:
                check_grids(config, name, self._methods_below(name))
            self.experiments = self._experiments()
            for experiment in {e.dataset: e for e in self.experiments}.values():
                check_positive_and_subgroups(experiment)
            self.source_at = {e.source.folder: e.source for e in self.experiments}
            self.scoring = self._scoring()
            self.criteria = sorted({experiment.select for experiment in self.experiments})
            self.methods = list(
                dict.fromkeys(e.method for e in self.experiments if not e.reference)
            )
            self.datasets = list(dict.fromkeys(e.dataset for e in self.experiments))
            self._check_titles()
            self.baseline = self._method_for("baseline", "nll") or self.methods[0]
            self.focus = self._method_for("focus", "fl+macso")

    def _scoring(self) -> Scoring:
        """Return the bins, calibrators and user's metrics with which every run is scored."""
        study, calibrators = self.study, self.study.calibrators
        if calibrators is None:
            most_classes = max(e.source.origins[0].classes for e in self.experiments)
            calibrators = usual_calibrators(most_classes)
        own = {m.name: own_metric(m.name, m.better == "higher", m.margin) for m in study.metrics}
        scoring = Scoring(
            study.bins, tuple(dict.fromkeys(calibrators)), own, coverage=study.coverage
        )
        views = *self.views("tables", scoring).values(), *self.views("figures", scoring).values()
        for name in (name for view in views for name in view.metrics):
            if is_user_code(name) and name not in own:
                cause = f"a table or figure shows {name}, so list it here"
                raise Mistake(("studies", self.name, "metrics"), cause)
        for name in scoring.own:
            section = "metrics" if name in own else "calibrators"
            check_module(self.config, name.partition(":")[0], ("studies", self.name, section))
        return replace(scoring, folders=self.config.folders) if scoring.own else scoring

    def folder_of(self, experiment: Experiment) -> Path:
        """Return the folder of an experiment's selection and scores.

        Its name is a hash of everything that decides them, so no outdated file is ever read.
        """
        runs = repr(experiment.candidates)  # selection.json holds whole runs, with their paths
        shifts = [(s.source.folder.name, s.name, s.severity) for s in experiment.shifts]
        # A stored run may need its table once more, to learn its rows' groups.
        has_groups = experiment.source.grouped and experiment.source.raw.is_available
        has_subgroups = bool(experiment.subgroups) and experiment.source.raw.is_available
        two_class_view = experiment.positive, experiment.subgroups, has_subgroups
        scored = shifts, experiment.averaged, has_groups, two_class_view, self._scoring_code
        name = digest(experiment.key, runs, _design(experiment), experiment.compared_seeds, scored)
        label = readable("-".join(filter(None, experiment.key)))
        return self.folder / "experiments" / f"{label}-{name}".lstrip("-.")

    @cached_property
    def _scoring_code(self) -> str:
        """Return a hash of the code and the settings that turn runs into an experiment's files."""
        select = scaled_nll_code() if "scaled-nll" in self.criteria else None
        code = identity.syntax_of("macso.study.scores")
        return digest(self.scoring.shift_name, self.scoring.coverage, select, code)

    def resolved(self) -> dict[str, Any]:
        """Return the part of the config that the study uses, with nothing left to inherit."""
        config = self.config
        methods = [m for name in self.methods for m in (name, *config.alternatives(name))]
        return self.top.model_dump(mode="json") | {
            "datasets": {d: config.datasets[d].model_dump(mode="json") for d in self.datasets},
            "methods": {m: config.methods[m].model_dump(mode="json") for m in methods},
            "studies": {name: self._resolved_study(name) for name in self.parts},
        }

    def title_of(self, method: str) -> str:
        """Return the name under which the report shows a method."""
        if method in REFERENCES and method not in self.methods:
            return REFERENCES[method][1]
        return self.config.methods[method].title or method

    def _check_titles(self) -> None:
        """Refuse two methods with the same title, since a table could not tell them apart."""
        by_title: dict[str, str] = {}
        for method in self.methods:
            other = by_title.setdefault(self.title_of(method), method)
            if other != method:
                cause = f"has the same title as {other}; give it a title of its own"
                raise Mistake(("methods", method), cause)

    def _method_for(self, role: str, default: str) -> str | None:
        """Return the method that the setting ``role`` names, or ``default`` if the study has it."""
        given = getattr(self.study, role)
        if given is not None and given not in self.methods:
            raise Mistake(("studies", self.name, role), unknown("method", given, self.methods))
        return given or (default if default in self.methods else None)

    def _parts(self, name: str, passed: dict[str, Any], above: tuple[str, ...]) -> dict[str, Study]:
        """Return the studies that a study includes, at any depth, followed by the study itself.

        ``above`` names the studies that include this one. ``passed`` holds their `INHERITED`
        settings, which replace this study's own.
        """
        if name in above:
            raise Mistake(("studies", name, "include"), f"'{name}' includes itself")
        key = name, digest(passed)
        if key not in self._included:  # shared includes would otherwise take exponential time
            study = self.config.studies[name].model_copy(update=passed)
            values = {setting: getattr(study, setting) for setting in INHERITED}
            given = {setting: value for setting, value in values.items() if value is not None}
            parts: dict[str, Study] = {}
            for included in study.include:
                for inner, part in self._parts(included, given, (*above, name)).items():
                    if parts.setdefault(inner, part) != part:
                        cause = f"includes {inner} in two ways; give one of them another name"
                        raise Mistake(("studies", name, "include"), cause)
            self._included[key] = parts | {name: study}
        return self._included[key]

    def _methods_below(self, name: str) -> list[str]:
        """Return the methods that a study's grids apply to: its own, and its included studies'."""
        return [method for part in self._parts(name, {}, ()).values() for method in part.methods]

    def _resolved_study(self, name: str) -> dict[str, Any]:
        """Return a study's settings as a valid config.

        Inherited grids that apply to none of its methods are left out, since `check_grids` would
        refuse them if they were written in the study itself.
        """
        study = self.config.studies[name].model_dump(mode="json")
        if study["grids"]:
            searched = searched_grids(self.config, self._methods_below(name))
            study["grids"] = {key: x for key, x in study["grids"].items() if key in searched}
        return study

    def _experiments(self) -> list[Experiment]:
        """Return the experiments of the study and of its included studies, each once.

        An experiment that several studies share gets the shifted sets that any of them wants.
        """
        found: dict[tuple[str, str, str], Experiment] = {}
        for name, part in self.parts.items():
            for new in expand(self.config, self.sources, name, part):
                old = found.setdefault(new.key, new)
                if old.reference and new.reference:  # Studies may differ in their seeds.
                    found[new.key] = max(old, new, key=lambda e: (e.seeds, len(e.shifts)))
                    continue
                if old.grid != new.grid or _design(old) != _design(new):
                    cause = f"runs {new.label} on {new.dataset} in two ways; give one another name"
                    raise Mistake(("studies", name), cause)
                if len(new.shifts) > len(old.shifts):
                    found[new.key] = new
        fewest_seeds: dict[str, int] = {}
        for e in found.values():
            fewest_seeds[e.dataset] = min(fewest_seeds.get(e.dataset, e.seeds), e.search_seeds)
        ordered = sorted(found.values(), key=lambda e: e.reference)
        return [replace(e, compared_seeds=fewest_seeds[e.dataset]) for e in ordered]

    def views(self, section: str, scoring: Scoring) -> dict[str, Any]:
        """Return the tables or the figures to make, by name. ``section`` says which of the two.

        A table or figure of an included study shows only that study's data sets and methods.
        """
        views = (own_tables(scoring) if section == "tables" else {}) | getattr(self.top, section)
        for name, part in self.parts.items():
            for label, view in getattr(part, section).items():
                if view and name != self.name:
                    scope = {key: getattr(view, key) or getattr(part, key) for key in SCOPE}
                    view = view.model_copy(update=scope)
                views[label] = view
        return {label: view for label, view in views.items() if view}


def _design(experiment: Experiment) -> tuple[int, int, int, str]:
    """Return what decides an experiment's trainings, besides its grid."""
    return experiment.seeds, experiment.search_seeds, experiment.members, experiment.select
