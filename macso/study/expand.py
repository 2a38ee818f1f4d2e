"""Expands one study's data sets, methods, sweep and grids into experiments."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from macso.config.merge import Config, inherit
from macso.config.parts import Choice, grid
from macso.config.schema import Dataset, Method, Study
from macso.config.settings import Mistake, check
from macso.data.identity import Source
from macso.errors import UserError
from macso.files import digest, slug
from macso.runs.identity import TRAINING, Code
from macso.runs.run import Run, readable
from macso.runs.spec import Recipe, RunSpec
from macso.study import grids
from macso.study.experiment import Candidate, Experiment
from macso.study.sources import Sources

USUAL_SEARCH_SEEDS = 2


def _show(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Expansion:
    config: Config
    sources: Sources
    name: str
    study: Study

    def experiments(self) -> Iterator[Experiment]:
        grids.check_grids(self.config, self.name, self.study)
        grids.check_sweep(self.config, self.name, self.study)
        for dataset, method in product(self.study.datasets, self.study.methods):
            for point in grids.sweep_points(self.config, self.study, method):
                yield self._experiment(dataset, method, point)

    def _experiment(self, dataset: str, method: str, point: grids.Point) -> Experiment:
        entry = self.config.datasets[dataset]
        seeds = self.study.seeds or entry.seeds
        # The methods of a `best_of` may share points, and a grid may repeat a value.
        distinct: dict[str, Candidate] = {}
        for candidate in self._candidates(dataset, method, point):
            distinct.setdefault(candidate.first.settings_name, candidate)
        candidates = tuple(distinct.values())
        if self.config.top.reuse:
            candidates = tuple(_with_stand_ins(candidate, seeds) for candidate in candidates)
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
        )

    def _candidates(self, dataset: str, method: str, point: grids.Point) -> Iterator[Candidate]:
        # The entries themselves have passed, so a mistake now lies in the sweep or the grids.
        place = "studies", self.name, "sweep" if point else "grids"
        of_dataset, of_method = grids.changes_at(point)
        data = check(Dataset, inherit(self.config.entry("datasets", dataset), of_dataset), *place)
        models = self._choices("model", data.model, place, ("datasets", dataset))
        source, recipe = self.sources.clean(dataset), data.recipe()
        members = self.config.members(method)
        for member in members:
            entry = check(Method, inherit(self.config.entry("methods", member), of_method), *place)
            axes = {"model": models}
            for role in grids.ROLES:
                if part := grids.regridded(getattr(entry, role), self.study):
                    axes[role] = self._choices(role, part, place, ("methods", member))
            for choices in product(*axes.values()):
                chosen = dict(zip(axes, choices, strict=True))
                searched = {"method": member} if len(members) > 1 else {}
                edges = []
                for role, choice in chosen.items():
                    searched |= {f"{role}.{key}": x for key, x in choice.searched.items()}
                    edges += [f"{role}.{key}" for key in choice.edges]
                label = ", ".join(f"{key} {_show(value)}" for key, value in searched.items())
                yield Candidate(self._run(source, recipe, **chosen), label, edges)

    def _choices(
        self, role: str, part: dict[str, Any], place: tuple[str, ...], entry: tuple[str, str]
    ) -> list[Choice]:
        choices = grid(role, part, *place, role)
        try:
            Code((choices[0].part.module,), self.config.folders).name()
        except UserError as error:
            raise Mistake((*entry, role), str(error)) from None
        return choices

    def _run(
        self,
        source: Source,
        recipe: Recipe,
        model: Choice,
        loss: Choice,
        penalty: Choice | None = None,
    ) -> Run:
        spec = RunSpec(model.part, recipe, loss.part, pretrained=model.pretrained)
        losses = [loss]
        if penalty:
            spec = replace(spec, penalty=penalty.part, beta=penalty.beta)
            losses.append(penalty)
        texts = [text for choice in (model, *losses) for text in choice.texts]
        modules = (TRAINING, *(part.module for part in spec.parts))
        code = Code(modules, self.config.folders, tuple(self._files_named(texts)), source.decoding)
        top, weights = self.config.top, None
        if model.pretrained:
            weights = top.data_dir / "weights" / f"{slug(model.pretrained)}.safetensors"
        of_data = readable(f"{source.origins[0].format}-{model.label}")
        of_losses = readable("+".join(choice.label for choice in losses))
        return Run(
            spec=spec,
            code=code,
            data=source.folder,
            weights=weights,
            parent=top.results_dir / "runs" / of_data / of_losses,
            settings_name=digest(source.name, spec.as_named()),
            code_name=code.name(),
        )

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


def _with_stand_ins(candidate: Candidate, seeds: int) -> Candidate:
    found = {seed: candidate.run(seed).of_other_code() for seed in range(seeds)}
    return replace(candidate, stand_ins={seed: path for seed, path in found.items() if path})
