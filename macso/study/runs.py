"""Runs, named by the settings, data and code that make them."""

import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.config.schema import Resources
from macso.data.identity import Source
from macso.files import digest, slug
from macso.runs import store
from macso.runs.identity import TRAINING, Code
from macso.runs.spec import RunSpec
from macso.runs.syntax import Folders
from macso.study.sources import Shift


def readable(label: str) -> str:
    return re.sub(r"[^a-z0-9+._-]+", "_", label.lower())[:80]


def show(value: object) -> str:
    """A setting's value in a label."""
    return f"{value:g}" if isinstance(value, float) else str(value)


def code_of(training: RunSpec, folders: Folders) -> str:
    """The fingerprint of the code that decides a training's weights."""
    modules = (part.target.partition(":")[0] for part in training.parts)
    return Code((TRAINING, *modules), folders).name()


@dataclass(frozen=True)
class Run:
    training: RunSpec
    source: Source
    code: str
    folder: Path

    @property
    def key(self) -> str:
        return f"{self.folder.parent.name}-{self.folder.name}"

    @property
    def reused(self) -> bool:
        return not self.folder.name.endswith(self.code)

    @property
    def weights(self) -> Path | None:
        """The pretrained weights that it starts from."""
        backbone = self.training.pretrained
        return (
            self.source.data_dir / "weights" / f"{slug(backbone)}.safetensors" if backbone else None
        )


@dataclass(frozen=True)
class Candidate:
    """One point of a method's grid, on one data set."""

    training: RunSpec
    source: Source
    code: str
    parent: Path
    searched: dict[str, Any]
    edges: list[str]
    reuse: bool

    @cached_property
    def settings(self) -> str:
        return digest(self.source.name, asdict(self.training))

    @property
    def label(self) -> str:
        return ", ".join(f"{key} {show(value)}" for key, value in self.searched.items())

    def folder(self, seed: int) -> Path:
        return self.parent / f"s{seed}-{self.settings}-{self.code}"

    def other_code(self, seed: int) -> Path | None:
        """The newest finished run that differs from this seed's only in its code."""
        folders = self.parent.glob(f"s{seed}-{self.settings}-*")
        ended = {f: record["ended"] for f in folders if (record := store.finished(f))}
        ended.pop(self.folder(seed), None)
        return max(ended, key=ended.__getitem__, default=None)

    def run(self, seed: int) -> Run:
        folder = self.folder(seed)
        if self.reuse and not store.finished(folder):
            folder = self.other_code(seed) or folder
        return Run(replace(self.training, seed=seed), self.source, self.code, folder)


@dataclass(frozen=True)
class Cell:
    """One row of the results: a method on a data set, at one value of a sweep."""

    dataset: str
    method: str
    variant: str
    sweep: str  # the swept settings' names
    candidates: tuple[Candidate, ...]
    seeds: int
    search_seeds: int  # every candidate is trained on the first of the seeds; the winner on all
    shifts: tuple[Shift, ...]
    resources: Resources

    @cached_property
    def key(self) -> str:
        runs = [(candidate.settings, candidate.code) for candidate in self.candidates]
        name = self.dataset, self.method, self.variant
        return f"{readable('-'.join(filter(None, name)))}-{digest(name, runs)}".lstrip("-.")

    @cached_property
    def search(self) -> list[list[Run]]:
        """By candidate, then by seed."""
        return [[one.run(seed) for seed in range(self.search_seeds)] for one in self.candidates]

    @property
    def search_runs(self) -> list[Run]:
        return [run for runs in self.search for run in runs]

    @property
    def title(self) -> str:
        return f"{self.method} ({self.sweep} {self.variant})" if self.variant else self.method
