"""An experiment: a method on a data set, with its grid and its seeds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from macso.config.schema import Resources
from macso.data.identity import Source
from macso.runs.run import Run


@dataclass(frozen=True)
class Shift:
    """A shifted test set, or an OOD set. The config gives the name and severity of a user's own."""

    source: Source
    split: Literal["shift", "ood"] = "shift"
    name: str = ""  # empty for a published set, which names its many corruptions itself
    severity: int | None = None


@dataclass(frozen=True)
class Candidate:
    """One point of a method's grid."""

    first: Run  # that of seed 0
    label: str  # the searched settings
    edges: list[str]  # those of them that are the smallest or largest of their lists
    stand_ins: dict[str, Path] = field(default_factory=dict)  # by a run's stem

    def run(self, seed: int, member: int = 0) -> Run:
        run = self.first.at(seed, member)
        return (
            replace(run, stand_in=self.stand_ins[run.stem]) if run.stem in self.stand_ins else run
        )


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
    setup: str  # equal for experiments on the same data, and the data set's own network and recipe
    members: int = 1  # of an ensemble. Its settings are those that win for a single network.
    select: str = "nll"  # the validation score that chooses its settings
    compared_seeds: int | None = None  # that all of the data set's methods have trained and ranked

    @property
    def key(self) -> tuple[str, str, str]:
        return self.dataset, self.method, self.variant

    @property
    def label(self) -> str:
        return f"{self.method} ({self.sweep} {self.variant})" if self.variant else self.method

    @cached_property
    def search(self) -> list[list[Run]]:
        """By candidate, then by seed."""
        return [[one.run(seed) for seed in range(self.search_seeds)] for one in self.candidates]

    @property
    def search_runs(self) -> list[Run]:
        return [run for runs in self.search for run in runs]

    @cached_property
    def later(self) -> list[tuple[int, int]]:
        """The seeds and members that are trained with the selected settings alone."""
        places = ((seed, member) for seed in self.judged_seeds for member in range(self.members))
        return [(seed, member) for seed, member in places if member or seed >= self.search_seeds]

    @property
    def judged_seeds(self) -> range:
        """A lone search seed chose the settings by itself, so it is left out unless it is all."""
        chose_alone = len(self.candidates) > 1 and self.search_seeds == 1 and self.seeds > 1
        return range(1 if chose_alone else 0, self.seeds)
