"""What the report knows of a study besides its scores. None of this needs pandas."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from macso.config.schema import Figure, Table, View


@dataclass(frozen=True)
class Entry:
    """An experiment, as it is known before anything is trained."""

    dataset: str
    method: str
    sweep: str
    variant: str
    title: str
    seeds: int
    candidates: int
    setup: str  # equal for experiments on the same data, network and recipe
    penalised: bool
    shifted: bool
    averaged: tuple[str, ...]  # the corruptions that tables and verdicts average; all if empty
    published: str | None  # the paper's data set, if the paper has numbers of this experiment
    has_official: bool  # whether its data should be a whole published set
    source_gone: bool
    folder: Path  # of its scores

    @property
    def key(self) -> tuple[str, str, str]:
        return self.dataset, self.method, self.variant

    @property
    def score_files(self) -> list[Path]:
        names = ["scores.csv", "shift.csv"] if self.shifted else ["scores.csv"]
        return [self.folder / name for name in names]

    @property
    def summary_files(self) -> list[Path]:
        names = ["runs.json", "shift-notes.json"] if self.shifted else ["runs.json"]
        return [self.folder / name for name in names]


@dataclass(frozen=True)
class Outline:
    """What plan.json holds."""

    name: str
    baseline: str
    focus: str | None
    bins: int
    calibrators: tuple[str, ...]
    datasets: list[str]
    methods: list[str]
    entries: list[Entry]
    tables: dict[str, Table]
    figures: dict[str, Figure]
    config: str  # resolved, as YAML
    code: str  # a hash of the report's

    def shown(self, view: View) -> dict[str, list[Entry]]:
        """By data set, the experiments that a view asks for, in the order that it names them."""
        groups = {}
        for dataset in view.datasets or self.datasets:
            entries = [entry for entry in self.entries if entry.dataset == dataset]
            if view.methods:
                entries = [e for method in view.methods for e in entries if e.method == method]
            if entries:
                groups[dataset] = entries
        return groups


@dataclass(frozen=True)
class RunSummary:
    """A selected run that finished without diverging."""

    seed: int
    folder: Path
    record: dict[str, Any]
    reliability: dict[str, list[list[float]]]  # by calibrator
    warnings: list[str]


@dataclass(frozen=True)
class ExperimentSummary:
    """What an experiment's runs.json holds."""

    ranking: list[tuple[str, float]]  # the settings that could win and their scores, best first
    edges: list[str]  # the winner's settings that lie at the edge of their grid
    search_seeds: int  # that the ranking rests on
    search_diverged: int
    search_complete: bool
    runs: list[RunSummary]
    diverged: int  # of the selected runs
    reused: int
    shift_notes: tuple[str, ...] = ()  # from shift-notes.json


@dataclass(frozen=True)
class Summary:
    """What a study's summary.json holds."""

    outline: Outline
    experiments: list[ExperimentSummary]  # in the order of the outline's entries
    unfinished: bool
    files: list[str]  # of the whole report, within the study's folder
    sizes: dict[str, int]  # of the CSV files behind it, by which a cut one is noticed
