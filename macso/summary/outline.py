"""What the report knows of a study besides its scores. None of this needs pandas."""

from dataclasses import dataclass, field
from pathlib import Path

from macso.config.views import Figure, Table, View
from macso.evaluation.metrics import BUILT_IN_METRICS, Metric
from macso.evaluation.stored import Scoring
from macso.runs.record import DataSummary, RunRecord


@dataclass(frozen=True)
class Entry:
    """An experiment, as it is known before anything is trained."""

    dataset: str
    method: str
    label: str  # as the config names it, with its value of a sweep
    title: str  # the same for readers
    seeds: int  # that are judged
    folder: Path  # of its scores
    sweep: str = ""
    variant: str = ""
    first_seed: int = 0
    candidates: int = 1
    setup: str = ""  # equal for experiments on the same data, network and recipe
    penalised: bool = False
    shifted: bool = False
    has_ood: bool = False
    long_tailed: bool = False
    select: str = "nll"
    averaged: tuple[str, ...] = ()  # the corruptions that tables and verdicts average; all if empty
    published: str | None = None  # the paper's data set, if the paper has numbers of this
    has_official: bool = False  # whether its data should be a whole published set
    source_gone: bool = False
    failure: str = ""  # why its data could not be prepared

    @property
    def key(self) -> tuple[str, str, str]:
        return self.dataset, self.method, self.variant

    @property
    def beyond_test(self) -> bool:
        return self.shifted or self.has_ood

    @property
    def score_files(self) -> list[Path]:
        names = ["scores.csv", "shift.csv"] if self.beyond_test else ["scores.csv"]
        return [self.folder / name for name in names]

    @property
    def resample_files(self) -> list[Path]:
        names = ["resampled.csv", "shift-resampled.csv"] if self.beyond_test else ["resampled.csv"]
        return [self.folder / name for name in names]

    @property
    def summary_files(self) -> list[Path]:
        names = ["runs.json", "shift-notes.json"] if self.beyond_test else ["runs.json"]
        return [self.folder / name for name in names]


@dataclass(frozen=True)
class Outline:
    """What plan.json holds."""

    name: str
    baseline: str
    focus: str | None
    scoring: Scoring
    datasets: list[str]
    methods: list[str]
    entries: list[Entry]
    tables: dict[str, Table]
    figures: dict[str, Figure]
    margins: dict[str, float] = field(default_factory=dict)  # in place of the metrics' own
    select: str | None = None  # None where nothing was trained here
    config: str = ""  # resolved, as YAML
    code: str = ""  # a hash of the report's
    columns: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # of each table
    tensorboard: bool = False

    @property
    def calibrators(self) -> tuple[str, ...]:
        return self.scoring.calibrators

    @property
    def metrics(self) -> dict[str, Metric]:
        return BUILT_IN_METRICS | self.scoring.own_metrics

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
    """A selected run, or an ensemble, that finished without diverging."""

    seed: int
    folders: list[Path]
    data: DataSummary
    record: RunRecord | None  # of the first member; None if it was trained elsewhere
    reliability: dict[str, list[list[float]]]  # by calibrator
    risks: dict[str, list[float]]  # likewise, at each of the usual coverages
    warnings: list[str]
    groups: float | None = None  # the effective number, if the test rows come in groups


@dataclass(frozen=True)
class Search:
    """How an experiment's settings were chosen."""

    ranking: list[tuple[str, float]]  # the settings that could win and their scores, best first
    edges: list[str]  # the winner's settings that lie at the edge of their grid
    seeds: int  # that the ranking rests on
    diverged: int  # of its runs
    complete: bool
    otherwise: dict[int, str]  # the search seeds that report other settings than the winner's


@dataclass(frozen=True)
class ExperimentSummary:
    """What an experiment's runs.json holds."""

    search: Search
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
