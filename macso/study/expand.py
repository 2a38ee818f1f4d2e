"""Expands one study's data sets, methods, sweep and grids into experiments."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from macso.config import recipes
from macso.config.merge import Config, inherit, merge
from macso.config.parts import ROLES, GridPoint, grid
from macso.config.schema import USUAL_CRITERION, Dataset, Method, Study
from macso.config.settings import Mistake, check
from macso.data.identity import Source
from macso.migrations.averages import renamed_if_wrong
from macso.runs.identity import TRAINING, Code
from macso.runs.run import Run, readable
from macso.runs.spec import Recipe, RunSpec
from macso.study import grids
from macso.study.compatibility import objection
from macso.study.experiment import Candidate, Experiment
from macso.study.sources import Sources
from macso.system.errors import UserError
from macso.system.files import digest, slug

USUAL_SEARCH_SEEDS = 2


def _show(value: object) -> str:
    if isinstance(value, dict):  # a network
        return " ".join(
            f"{_show(x)}" if key == "name" else f"{key} {x}" for key, x in value.items()
        )
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Expansion:
    config: Config
    sources: Sources
    name: str
    study: Study

    def experiments(self) -> Iterator[Experiment]:
        grids.check_sweep(self.config, self.name, self.study)
        for dataset, method in product(self.study.datasets, self.study.methods):
            for point in grids.sweep_points(self.config, self.study, method):
                yield self._experiment(dataset, method, point)

    def _experiment(self, dataset: str, method: str, point: grids.Point) -> Experiment:
        entry, own = self.config.datasets[dataset], self.config.methods[method]
        seeds = self.study.seeds or entry.seeds
        # The methods of a `best_of` may share points, and a grid may repeat a value.
        distinct: dict[str, Candidate] = {}
        for candidate in self._candidates(dataset, method, point):
            distinct.setdefault(candidate.first.settings_name, candidate)
        candidates = tuple(distinct.values())
        if self.config.top.reuse:
            candidates = tuple(_with_stand_ins(one, seeds, own.ensemble) for one in candidates)
        search_seeds = self.study.search_seeds or USUAL_SEARCH_SEEDS
        if search_seeds == "all" or len(candidates) == 1:
            search_seeds = seeds
        return Experiment(
            dataset=dataset,
            method=method,
            sweep=", ".join(point),
            variant=", ".join(map(_show, point.values())),
            source=self.sources.clean(dataset),
            candidates=candidates,
            seeds=seeds,
            search_seeds=min(int(search_seeds), seeds),
            shifts=self.sources.shifts(dataset, self.study.shift),
            averaged=entry.averaged_corruptions,
            resources=entry.resources,
            setup=self._setup(dataset, point),
            members=own.ensemble,
            select=own.select or self.study.select or USUAL_CRITERION,
        )

    def _place(self, point: grids.Point) -> tuple[str, ...]:
        """The entries themselves have passed, so a mistake now lies in the sweep or the grids."""
        return "studies", self.name, "sweep" if point else "grids"

    def _swept(self, dataset: str, point: grids.Point) -> dict[str, Any]:
        return inherit(self.config.entry("datasets", dataset), grids.changes_at(point)[0])

    def _setup(self, dataset: str, point: grids.Point) -> str:
        """Of the data set's own networks and recipe, whatever a method makes of them."""
        place, source = self._place(point), self.sources.clean(dataset)
        data = check(Dataset, self._swept(dataset, point), *place)
        named = {
            digest(asdict(model.part), data.recipe().as_named(), model.pretrained)
            for model in grid("model", data.model, *place, "model")
        }
        return digest(source.origins[0].format, source.image_size, source.channels, sorted(named))

    def _candidates(self, dataset: str, method: str, point: grids.Point) -> Iterator[Candidate]:
        alternatives = self.config.alternatives(method)
        for alternative in alternatives:
            changed = inherit(self.config.entry("methods", alternative), grids.changes_at(point)[1])
            entry = check(Method, changed, *self._place(point))
            named = {"method": alternative} if len(alternatives) > 1 else {}
            recipe = grids.recipe_of(entry, self.study)
            for variation in recipes.variations(recipe, "methods", alternative, "recipe"):
                for run, chosen in self._runs(
                    dataset, alternative, entry, point, variation.changes
                ):
                    searched = named | variation.searched
                    edges = list(variation.edges)
                    for role, choice in chosen.items():
                        searched |= {f"{role}.{key}": x for key, x in choice.searched.items()}
                        edges += [f"{role}.{key}" for key in choice.edges]
                    label = ", ".join(f"{key} {_show(value)}" for key, value in searched.items())
                    yield Candidate(run, label, edges)

    def _runs(
        self, dataset: str, name: str, method: Method, point: grids.Point, changes: dict[str, Any]
    ) -> Iterator[tuple[Run, dict[str, GridPoint]]]:
        """Over the grids of the network and the method's parts, under one recipe."""
        place, source = self._place(point), self.sources.clean(dataset)
        of_recipe = ("methods", name, "recipe") if changes else place
        settings = inherit(self._swept(dataset, point), changes)
        if merge(settings, grids.changes_at(point)[0]) != settings:
            raise Mistake(place, f"the recipe of {name} would undo it; leave one of the two out")
        data = check(Dataset, settings, *of_recipe)
        owner = ("methods", name, "recipe") if "model" in changes else ("datasets", dataset)
        axes = {"model": self._choices("model", data.model, of_recipe, owner)}
        for role in ROLES:
            if part := grids.regridded(getattr(method, role), self.study):
                axes[role] = self._choices(role, part, place, ("methods", name))
        for choices in product(*axes.values()):
            chosen = dict(zip(axes, choices, strict=True))
            run = self._run(source, data.recipe(), chosen)
            if cause := objection(run.spec, source):
                raise Mistake(("methods", name), f"on {dataset}: {cause}")
            yield run, chosen

    def _choices(
        self, role: str, part: dict[str, Any], place: tuple[str, ...], entry: tuple[str, ...]
    ) -> list[GridPoint]:
        choices = grid(role, part, *place, role)
        try:
            Code((choices[0].part.module,), self.config.folders).name()
        except UserError as error:
            raise Mistake((*entry, role), str(error)) from None
        return choices

    def _run(self, source: Source, recipe: Recipe, chosen: dict[str, GridPoint]) -> Run:
        model, *of_method = chosen.values()
        parts: dict[str, Any] = {role: choice.part for role, choice in chosen.items()}
        beta = chosen["penalty"].beta if "penalty" in chosen else None
        spec = RunSpec(recipe=recipe, beta=beta, pretrained=model.pretrained, **parts)
        texts = [text for choice in chosen.values() for text in choice.texts]
        modules = (TRAINING, *(part.module for part in spec.parts))
        code = Code(modules, self.config.folders, tuple(self._files_named(texts)), source.decoding)
        top, weights = self.config.top, None
        if model.pretrained:
            weights = top.data_dir / "weights" / f"{slug(model.pretrained)}.safetensors"
        of_data = readable(f"{source.origins[0].format}-{model.label}")
        label = readable("+".join(choice.label for choice in of_method))
        run = Run(
            spec=spec,
            code=code,
            data=source.folder,
            weights=weights,
            parent=top.results_dir / "runs" / of_data / label,
            settings_name=digest(source.name, spec.as_named()),
            code_name=code.name(),
        )
        return renamed_if_wrong(run)

    def _files_named(self, texts: list[str]) -> Iterator[Path]:
        """The files and folders that settings name, where macso runs or beside the config."""
        top = self.config.top
        folders = Path.cwd(), *self.config.folders, top.data_dir, top.results_dir
        ours = [folder.resolve() for folder in folders]
        for text in texts:
            found = []
            with suppress(OSError, RuntimeError, ValueError):  # most text is no path at all
                places = [
                    folder / Path(text).expanduser() for folder in (Path(), *self.config.folders)
                ]
                found = [place.resolve() for place in places if place.exists()]
            for path in dict.fromkeys(found):
                # A folder that holds the study's config or output would never stay the same.
                if not any(folder.is_relative_to(path) for folder in ours):
                    yield path


def _with_stand_ins(candidate: Candidate, seeds: int, members: int) -> Candidate:
    runs = [candidate.run(*place) for place in product(range(seeds), range(members))]
    found = {run.stem: run.of_other_code() for run in runs}
    return replace(candidate, stand_ins={stem: path for stem, path in found.items() if path})
