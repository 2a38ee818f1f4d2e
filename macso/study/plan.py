"""A study as cells, each with the runs that compete for it."""

import math
from collections.abc import Iterator
from typing import Any

from macso.config.merge import Config
from macso.config.schema import Study
from macso.config.settings import Mistake
from macso.errors import unknown
from macso.evaluation.stored import Scoring
from macso.files import slug
from macso.study.cells import cells_of, regridded
from macso.study.runs import Cell
from macso.study.sources import Sources

MAX_RUNS = 100_000
INHERITED = ("seeds", "search_seeds", "shift", "grids")


class Plan:
    def __init__(self, config: Config, digests: dict[str, str] | None = None) -> None:
        self.config, self.top = config, config.top
        self.name = str(config.top.study)
        self.study: Study = config.studies[self.name]
        self.evaluation = Scoring(self.study.bins, self.study.calibrators)
        self.folder = self.top.results_dir / slug(self.name)
        self.sources = Sources(config, dict(digests or {}))
        self.tables, self.figures = dict(self.top.tables), dict(self.top.figures)
        self.cells: list[Cell] = []
        with config.blame():
            if self.folder.name == "runs":
                raise Mistake(("study",), "'runs' is the folder of all runs; choose another name")
            self.parts = dict(self._parts(self.name, self.study, ()))
            self._check_size()
            self._add_cells()
            self.methods = list(dict.fromkeys(cell.method for cell in self.cells))
            self.datasets = list(dict.fromkeys(cell.dataset for cell in self.cells))
            self.baseline = self._role("baseline", "nll") or self.methods[0]
            self.focus = self._role("focus", "fl+macso")

    def resolved(self) -> dict[str, Any]:
        """The study's part of the config, with nothing left to inherit."""
        config = self.config
        methods = dict.fromkeys(m for name in self.methods for m in (name, *config.members(name)))
        return self.top.model_dump(mode="json") | {
            "datasets": {
                name: config.datasets[name].model_dump(mode="json") for name in self.datasets
            },
            "methods": {name: config.methods[name].model_dump(mode="json") for name in methods},
            "studies": {name: config.studies[name].model_dump(mode="json") for name in self.parts},
        }

    def _role(self, role: str, usual: str) -> str | None:
        given = getattr(self.study, role)
        if given is not None and given not in self.methods:
            raise Mistake(("studies", self.name, role), unknown("method", given, self.methods))
        return given or (usual if usual in self.methods else None)

    def _parts(
        self, name: str, study: Study, above: tuple[str, ...]
    ) -> Iterator[tuple[str, Study]]:
        """The studies that it includes, under its seeds, shift and grids, and then itself."""
        if name in above:
            raise Mistake(("studies", name, "include"), f"'{name}' includes itself")
        given = {key: getattr(study, key) for key in INHERITED if getattr(study, key) is not None}
        for other in study.include:
            part = self.config.studies[other].model_copy(update=given)
            yield from self._parts(other, part, (*above, name))
        yield name, study

    def _check_size(self) -> None:
        """Counted before anything is expanded, so that a huge study is refused at once."""

        def points(*parts: dict[str, Any] | None) -> int:
            lists = [v for part in parts for v in (part or {}).values() if isinstance(v, list)]
            return math.prod(map(len, lists))

        runs, config = 0, self.config
        for part in self.parts.values():
            datasets = [self.config.datasets[name] for name in part.datasets]
            methods = [
                self.config.methods[m] for name in part.methods for m in config.members(name)
            ]
            runs += (
                sum((part.seeds or dataset.seeds) * points(dataset.model) for dataset in datasets)
                * sum(points(*(regridded(p, part) for p in (m.loss, m.penalty))) for m in methods)
                * math.prod(map(len, part.sweep.values()))
            )
        if runs > MAX_RUNS:
            raise Mistake(("studies", self.name), f"has {runs:,} runs; the limit is {MAX_RUNS:,}")

    def _add_cells(self) -> None:
        cells: dict[tuple[str, str, str], Cell] = {}
        for name, part in self.parts.items():
            for cell in cells_of(self.sources, name, part):
                old = cells.setdefault((cell.dataset, cell.method, cell.variant), cell)
                if (old.key, old.seeds, old.search_seeds) != (
                    cell.key,
                    cell.seeds,
                    cell.search_seeds,
                ):
                    cause = (
                        f"runs {cell.title} on {cell.dataset} in two ways; give one another name"
                    )
                    raise Mistake(("studies", name), cause)
                if len(cell.shifts) > len(old.shifts):
                    cells[cell.dataset, cell.method, cell.variant] = cell
            self.tables |= self._scoped(part.tables, part)
            self.figures |= self._scoped(part.figures, part)
        self.cells = list(cells.values())

    def _scoped(self, views: dict[str, Any], part: Study) -> dict[str, Any]:
        """An included study's tables and figures show that study alone."""
        if part is self.study:
            return views
        scope = {"datasets": part.datasets, "methods": part.methods}
        return {
            label: view and view.model_copy(update={k: getattr(view, k) or scope[k] for k in scope})
            for label, view in views.items()
        }
