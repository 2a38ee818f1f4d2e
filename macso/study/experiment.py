"""An experiment: a method on a data set, with its grid and its seeds."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from macso.config.schema import Resources
from macso.data.identity import Source
from macso.runs.run import Run


@dataclass(frozen=True)
class Shift:
    """A shifted test set. A user's own has one block, which the config names."""

    source: Source
    block: str | None = None


@dataclass(frozen=True)
class Candidate:
    """One point of a method's grid."""

    first: Run  # that of seed 0
    label: str  # the searched settings
    edges: list[str]  # those of them that are the smallest or largest of their lists
    stand_ins: dict[int, Path] = field(default_factory=dict)  # by seed

    def run(self, seed: int) -> Run:
        return self.first.with_seed(seed, self.stand_ins.get(seed))


@dataclass(frozen=True)
class Experiment:
    dataset: str
    method: str
    sweep: str  # the swept settings' names, or empty
    variant: str  # and their values
    source: Source
    candidates: tuple[Candidate, ...]
    seeds: int
    search_seeds: int  # every candidate is trained on the first of the seeds; the winner on all
    shifts: tuple[Shift, ...]
    averaged: tuple[str, ...]  # the corruptions that tables and verdicts average; all if empty
    resources: Resources

    @property
    def key(self) -> tuple[str, str, str]:
        return self.dataset, self.method, self.variant

    @property
    def title(self) -> str:
        return f"{self.method} ({self.sweep} {self.variant})" if self.variant else self.method

    @cached_property
    def search(self) -> list[list[Run]]:
        """By candidate, then by seed."""
        return [[one.run(seed) for seed in range(self.search_seeds)] for one in self.candidates]

    @property
    def search_runs(self) -> list[Run]:
        return [run for runs in self.search for run in runs]

    @property
    def later_seeds(self) -> range:
        """Those that only the winner is trained on."""
        return range(self.search_seeds, self.seeds)

    @property
    def judged_seeds(self) -> range:
        """A lone search seed chose the settings by itself, so it is left out unless it is all."""
        chose_alone = len(self.candidates) > 1 and self.search_seeds == 1 and self.seeds > 1
        return range(1 if chose_alone else 0, self.seeds)
