"""Expands a study's data sets, methods, sweep and grids into experiments and their runs.

A sweep makes a separate experiment of each of its values. A grid makes several candidates within
one experiment, of which only the best is reported.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, cast

from macso.config import recipes
from macso.config.datasets import Dataset
from macso.config.merge import Config, inherit, merge
from macso.config.parts import ROLES, GridPoint, grid
from macso.config.schema import USUAL_CRITERION, Criterion, Method, Study
from macso.config.settings import Mistake, check
from macso.data.formats import ENCODER_WEIGHTS
from macso.data.source import Source
from macso.migrations.averages import renamed_if_wrong
from macso.runs import store
from macso.runs.identity import PREDICTING, TRAINING, Code
from macso.runs.run import Prediction, Run, readable
from macso.runs.spec import Recipe, RunSpec
from macso.study import grids
from macso.study.compatibility import why_incompatible
from macso.study.experiment import Candidate, Experiment
from macso.study.references import references_beside
from macso.study.sources import Sources
from macso.system.errors import UserError
from macso.system.files import digest, slug

DEFAULT_SEARCH_SEEDS = 2


def expand(config: Config, sources: Sources, name: str, study: Study) -> Iterator[Experiment]:
    """Yield the experiments of the study called ``name``, without the studies that it includes."""
    grids.check_sweep(config, name, study)
    for dataset, method in product(study.datasets, study.methods):
        for point in grids.sweep_points(config, study, method):
            # The data set and the method are valid, so a mistake now lies in the sweep or grids.
            place = "studies", name, "sweep" if point else "grids"
            expansion = _Expansion(config, sources, study, dataset, point, place)
            yield (experiment := expansion.experiment(method))
            if study.references is not False:
                yield from expansion.references(experiment)


def _show(value: object) -> str:
    """Return a setting's value as it appears in a label."""
    if isinstance(value, dict):  # a network, with its name and settings
        return " ".join(_show(x) if key == "name" else f"{key} {x}" for key, x in value.items())
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class _Expansion:
    """Builds an experiment on one data set, at one point of a study's sweep.

    ``place`` is the part of the config that an error names when a changed setting is invalid.
    """

    config: Config
    sources: Sources
    study: Study
    dataset: str
    point: grids.Point
    place: tuple[str, ...]
    _sources_at: dict[Path, Sources] = field(default_factory=dict)  # by a prepared set's folder

    def experiment(self, name: str) -> Experiment:
        """Return the experiment of the method called ``name``."""
        dataset, method = self.config.datasets[self.dataset], self.config.methods[name]
        seeds = self.study.seeds or dataset.seeds
        # The methods of a `best_of` may share points, and a grid may repeat a value.
        distinct: dict[Path, Candidate] = {}
        for candidate in self._candidates(name):
            distinct.setdefault(candidate.first.folder, candidate)
        candidates = tuple(distinct.values())
        if self.config.top.reuse:
            candidates = tuple(_with_stand_ins(c, seeds, method.ensemble) for c in candidates)
        sources = self._sources_of(name, candidates)
        search_seeds = self.study.search_seeds or DEFAULT_SEARCH_SEEDS
        if search_seeds == "all" or len(candidates) == 1:
            search_seeds = seeds
        return Experiment(
            dataset=self.dataset,
            method=name,
            sweep=", ".join(self.point),
            variant=", ".join(map(_show, self.point.values())),
            source=sources.clean(self.dataset),
            candidates=candidates,
            seeds=seeds,
            search_seeds=min(int(search_seeds), seeds),
            shifts=sources.shifts(self.dataset, self.study.shift),
            averaged=dataset.averaged_corruptions,
            resources=dataset.resources,
            setup=self._setup(),
            members=method.ensemble,
            select=cast(Criterion, method.select or self.study.select or USUAL_CRITERION),
            positive=dataset.positive,
            subgroups=dataset.subgroups,
        )

    def _sources_of(self, name: str, candidates: tuple[Candidate, ...]) -> Sources:
        """Return the sources that a method's runs read. They must all read the same."""
        if len({candidate.first.data for candidate in candidates}) > 1:
            raise Mistake(
                ("methods", name),
                "one search cannot hold several text models, since each has its own tokens. "
                "Give each model a method of its own, or sweep them.",
            )
        return self._sources_at[candidates[0].first.data]

    def references(self, beside: Experiment) -> Iterator[Experiment]:
        """Yield the reference models for an experiment. A sweep of a loss does not repeat them."""
        point = {k: x for k, x in self.point.items() if k.partition(".")[0] not in ROLES}
        variant, select = (
            ", ".join(map(_show, point.values())),
            self.study.select or USUAL_CRITERION,
        )
        plain = replace(
            beside, sweep=", ".join(point), variant=variant, select=cast(Criterion, select)
        )
        data = check(Dataset, self._swept_dataset(), *self.place)
        return references_beside(plain, self._recipe(data))

    def _recipe(self, data: Dataset) -> Recipe:
        return data.recipe(self.sources.clean(self.dataset).raw.origins[0].rows)

    def _swept_dataset(self, *changes: dict[str, Any]) -> dict[str, Any]:
        """Return the data set's entry in the config, with the sweep's values and any changes."""
        return self.config.entry("datasets", self.dataset, grids.of_dataset(self.point), *changes)

    def _setup(self) -> str:
        """Return a hash of the data's format, networks and recipe, before a method's changes."""
        source = self.sources.clean(self.dataset)
        data = check(Dataset, self._swept_dataset(), *self.place)
        models = {
            digest(asdict(model.part), self._recipe(data).as_named(), model.pretrained)
            for model in grid("model", data.model, *self.place, "model")
        }
        return digest(source.origins[0].format, source.image_size, source.channels, sorted(models))

    def _candidates(self, name: str) -> Iterator[Candidate]:
        """Yield each point of a method's grid, over its alternatives, its recipes and its parts."""
        alternatives = self.config.alternatives(name)
        for alternative in alternatives:
            entry = inherit(self.config.entry("methods", alternative), grids.of_method(self.point))
            method = check(Method, entry, *self.place)
            named = {"method": alternative} if len(alternatives) > 1 else {}
            recipe = grids.recipe_of(method, self.study)
            place = "methods", alternative, "recipe"
            for variation in recipes.combinations(recipe, recipes.axes(recipe), *place):
                for run, chosen in self._runs(alternative, method, variation.changes):
                    searched, edges = named | variation.searched, list(variation.edges)
                    for role, choice in chosen.items():
                        searched |= {f"{role}.{key}": x for key, x in choice.searched.items()}
                        edges += [f"{role}.{key}" for key in choice.edges]
                    label = ", ".join(f"{key} {_show(value)}" for key, value in searched.items())
                    yield Candidate(run, label, edges)

    def _runs(
        self, name: str, method: Method, changes: dict[str, Any]
    ) -> Iterator[tuple[Run, dict[str, GridPoint]]]:
        """Yield a run for each point of the grids of the network and of the method's parts.

        ``changes`` are the method's changes to the recipe. Each run comes with the point that it
        takes in each grid, by role ("model", "loss" and so on).
        """
        recipe_place = ("methods", name, "recipe") if changes else self.place
        settings = self._swept_dataset(changes)
        if merge(settings, grids.of_dataset(self.point)) != settings:
            conflict = f"the recipe of {name} would undo it; leave one of the two out"
            raise Mistake(self.place, conflict)
        data = check(Dataset, settings, *recipe_place)
        sources = self.sources.with_network_of(self.dataset, data)
        source = sources.clean(self.dataset)
        self._sources_at[source.folder] = sources
        model_entry = recipe_place if "model" in changes else ("datasets", self.dataset)
        axes = {"model": self._choices("model", data.model, recipe_place, model_entry)}
        for role in ROLES:
            if part := grids.regridded(getattr(method, role), self.study):
                axes[role] = self._choices(role, part, self.place, ("methods", name))
        for choices in product(*axes.values()):
            chosen = dict(zip(axes, choices, strict=True))
            of_training = {role: x for role, x in chosen.items() if role != "predictor"}
            if searched := chosen["model"].searched:  # `lora`, say, changes the default recipe
                settings = self._swept_dataset(changes, {"model": searched})
                data = check(Dataset, settings, *recipe_place)
            run = self._run(source, self._recipe(data), of_training)
            if "predictor" in chosen:
                run = self._with_predictor(run, chosen["predictor"])
            if cause := why_incompatible(run.spec, source):
                raise Mistake(("methods", name), f"on {self.dataset}: {cause}")
            yield run, chosen

    def _choices(
        self, role: str, part: dict[str, Any], place: tuple[str, ...], entry: tuple[str, ...]
    ) -> list[GridPoint]:
        """Return the points of a part's grid, after checking that the part's code can be found.

        An error names ``place`` for a bad setting, and ``entry`` for missing code.
        """
        choices = grid(role, part, *place, role)
        check_module(self.config, choices[0].part.module, (*entry, role))
        return choices

    def _run(self, source: Source, recipe: Recipe, chosen: dict[str, GridPoint]) -> Run:
        """Return the run of seed 0 for one choice of the network and of each part of the method."""
        model, *method = chosen.values()
        parts: dict[str, Any] = {role: choice.part for role, choice in chosen.items()}
        beta = chosen["penalty"].beta if "penalty" in chosen else None
        spec = RunSpec(recipe=recipe, beta=beta, pretrained=model.pretrained, **parts)
        texts = [text for choice in chosen.values() for text in choice.texts]
        modules = (TRAINING, *(part.module for part in spec.parts))
        code = Code(modules, self.config.folders, tuple(self._files_named(texts)), source.decoding)
        top, weights = self.config.top, None
        if source.encoding and source.is_tokenized:
            weights = source.encoding.folder / ENCODER_WEIGHTS
        elif model.pretrained:
            weights = top.data_dir / "weights" / f"{slug(model.pretrained)}.safetensors"
        data_label = readable(f"{source.origins[0].format}-{model.label}")
        method_label = readable("+".join(choice.label for choice in method))
        parent = top.results_dir / "runs" / data_label / method_label
        settings_name = digest(source.name, spec.as_named())
        run = Run(spec, code, source.folder, weights, parent, settings_name, code.name())
        return renamed_if_wrong(run)

    def _with_predictor(self, run: Run, point: GridPoint) -> Run:
        """Return a training's run with a predictor, whose code does not count for the training."""
        files = tuple(self._files_named(point.texts))
        code = Code((PREDICTING, point.part.module), self.config.folders, files)
        name = (
            f"{store.PREDICTOR}{readable(point.label)}-{digest(asdict(point.part))}-{code.name()}"
        )
        spec = replace(run.spec, predictor=point.part)
        return replace(run, spec=spec, prediction=Prediction(code, name))

    def _files_named(self, texts: list[str]) -> Iterator[Path]:
        """Yield the files and folders that ``texts`` name, since their content affects the run.

        A name is looked up in the working directory and beside each config file.
        """
        top, bases = self.config.top, (Path(), *self.config.folders)
        study_folders = [folder.resolve() for folder in (*bases, top.data_dir, top.results_dir)]
        for text in texts:
            found = []
            with suppress(OSError, RuntimeError, ValueError):  # most text is no path at all
                paths = [base / Path(text).expanduser() for base in bases]
                found = [path.resolve() for path in paths if path.exists()]
            for path in dict.fromkeys(found):
                # A folder that holds the study's config or output would never stay the same.
                if not any(folder.is_relative_to(path) for folder in study_folders):
                    yield path


def check_module(config: Config, module: str, place: tuple[str, ...]) -> None:
    """Refuse a module whose source cannot be found or parsed, naming ``place`` in the config."""
    try:
        Code((module,), config.folders).name()
    except UserError as error:
        raise Mistake(place, str(error)) from None


def _with_stand_ins(candidate: Candidate, seeds: int, members: int) -> Candidate:
    """Return the candidate with finished runs of other code in place of the runs that it lacks."""
    runs = [candidate.run(*place) for place in product(range(seeds), range(members))]
    found = {run.stem: run.newest_with_other_code() for run in runs}
    return replace(candidate, stand_ins={stem: path for stem, path in found.items() if path})
