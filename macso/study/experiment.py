"""Defines an experiment: one method on one data set, with its hyperparameter grid and its seeds.

An experiment trains in two stages. The search trains every point of the grid on the first few
seeds. The winner of the search is then trained on the remaining seeds.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from macso.config.datasets import Resources
from macso.config.schema import Criterion
from macso.data.source import Source
from macso.runs.run import Run


@dataclass(frozen=True)
class Shift:
    """A shifted test set or an OOD set. The config gives the name and severity of a user's set."""

    source: Source
    split: Literal["shift", "ood"] = "shift"
    name: str = ""  # empty for a published set, which names its many corruptions itself
    severity: int | None = None


@dataclass(frozen=True)
class Candidate:
    """One point of a method's hyperparameter grid.

    Attributes:
        first: the run of seed 0.
        label: the searched settings with their values, such as "penalty.beta 5".
        edges: the searched settings whose value here is the smallest or largest of its list.
        stand_ins: the folders of runs of other code that `reuse: true` accepts, by a run's stem.
    """

    first: Run
    label: str
    edges: list[str]
    stand_ins: dict[str, Path] = field(default_factory=dict)

    def run(self, seed: int, member: int = 0) -> Run:
        """Return the run of this point for a seed and an ensemble member."""
        run = self.first.at(seed, member)
        stand_in = self.stand_ins.get(run.stem)
        return replace(run, stand_in=stand_in) if stand_in else run


@dataclass(frozen=True)
class Experiment:
    """One method on one data set, at one point of the study's sweep.

    Attributes:
        sweep: the names of the swept settings. It is empty without a sweep.
        variant: the values of the swept settings.
        search_seeds: the number of seeds on which every candidate is trained. The winner is
            trained on all `seeds`.
        averaged: the corruptions that tables and verdicts average over. Empty means all.
        setup: a hash that is equal for experiments with the same data and with the same network
            and recipe in the data set's entry.
        members: the size of an ensemble. It takes the settings that win for a single network.
        select: the validation score that chooses the settings.
        compared_seeds: the number of seeds on which all of the data set's methods are ranked.
        reference: whether it is a model of scikit-learn that is shown beside the study's methods.
        positive: the class that is the event, if the config names one of two classes.
        subgroups: the columns whose groups of test rows are also scored by themselves.
    """

    dataset: str
    method: str
    sweep: str
    variant: str
    source: Source
    candidates: tuple[Candidate, ...]
    seeds: int
    search_seeds: int
    shifts: tuple[Shift, ...]
    averaged: tuple[str, ...]
    resources: Resources
    setup: str
    members: int = 1
    select: Criterion = "nll"
    compared_seeds: int | None = None
    reference: bool = False
    positive: str | None = None
    subgroups: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str, str]:
        """Return the names that identify the experiment within a study."""
        return self.dataset, self.method, self.variant

    @property
    def label(self) -> str:
        """Return the method's name, with the point of the sweep if there is a sweep."""
        return f"{self.method} ({self.sweep} {self.variant})" if self.variant else self.method

    @cached_property
    def trained(self) -> "Experiment":
        """Return the experiment without its predictor, which has the trainings that it needs."""
        if not any(run.prediction for run in self.first_runs):
            return self
        plain = {c.first.trained.folder: replace(c, first=c.first.trained) for c in self.candidates}
        search_seeds = self.seeds if len(plain) == 1 else self.search_seeds
        return replace(self, candidates=tuple(plain.values()), search_seeds=search_seeds)

    @property
    def first_runs(self) -> list[Run]:
        """Return each candidate's run of seed 0."""
        return [candidate.first for candidate in self.candidates]

    @property
    def grid(self) -> tuple[Path, ...]:
        """Return a key that is equal for experiments with the same candidates."""
        return tuple(run.folder for run in self.first_runs)

    @cached_property
    def search(self) -> list[list[Run]]:
        """Return the runs of the search, indexed by candidate and then by seed."""
        return [[point.run(seed) for seed in range(self.search_seeds)] for point in self.candidates]

    @property
    def search_runs(self) -> list[Run]:
        """Return the runs of the search as one list."""
        return [run for runs in self.search for run in runs]

    @cached_property
    def later(self) -> list[tuple[int, int]]:
        """Return the pairs of seed and ensemble member that only the winner is trained on."""
        places = ((seed, member) for seed in self.judged_seeds for member in range(self.members))
        return [(seed, member) for seed, member in places if member or seed >= self.search_seeds]

    @property
    def judged_seeds(self) -> range:
        """Return the seeds whose scores are reported.

        If seed 0 alone ran the search, it chose the settings by itself and its score would be too
        good. It is then left out, unless it is the only seed.
        """
        chose_alone = len(self.candidates) > 1 and self.search_seeds == 1 and self.seeds > 1
        return range(1 if chose_alone else 0, self.seeds)
