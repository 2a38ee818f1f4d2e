"""Declares the records that describe a study to the report, apart from the scores.

An `Outline` is stored as plan.json, an `ExperimentSummary` as runs.json, and a `Summary` as
summary.json, so the names of their fields are a stored format. This module does not import pandas.
"""

from dataclasses import dataclass, field
from pathlib import Path

from macso.config.views import Figure, Table, View
from macso.evaluation.assessment import Assessment, ClassScores
from macso.evaluation.metrics import Metric
from macso.evaluation.set_metrics import JUDGED_METRICS
from macso.evaluation.stored import Scoring
from macso.runs.record import DataSummary, RunRecord
from macso.summary.shipping import Shipping

CONSTANT = "sklearn-constant"  # the name of the reference that is a constant guess


@dataclass(frozen=True)
class Entry:
    """An experiment (one method on one data set), as it is known before anything is trained."""

    dataset: str
    method: str
    label: str  # the method's name in the config, with the value of its sweep
    title: str  # the label as readers see it
    seeds: int  # the number of seeds that are judged
    folder: Path  # holds the experiment's score files
    sweep: str = ""  # the name of the setting that is swept, if any
    variant: str = ""  # this experiment's value of that setting
    first_seed: int = 0  # the first seed that is judged
    candidates: int = 1  # the number of points in the hyperparameter grid
    setup: str = ""  # equal for experiments on the same data, network and recipe
    reference: bool = False  # whether it is a model of scikit-learn, and no method of the study
    classes: int = 0  # the number of classes, or 0 if the data could not be read
    subgroups: tuple[str, ...] = ()  # the columns whose groups are also scored by themselves
    penalised: bool = False  # whether the method adds a penalty to its loss
    shifted: bool = False  # whether the data set has shifted test sets
    has_ood: bool = False
    long_tailed: bool = False
    trained: bool = True  # False for predictions that were made elsewhere
    select: str = "nll"  # the validation score that selects the hyperparameters
    averaged: tuple[str, ...] = ()  # the corruptions that tables and verdicts average; all if empty
    published: str | None = None  # the paper's name for the data set, if it reports this experiment
    has_official: bool = False  # whether its data should be a whole published set
    source_gone: bool = False  # whether the data's source has disappeared since it was read
    failure: str = ""  # why its data could not be prepared

    @property
    def key(self) -> tuple[str, str, str]:
        """Return the three values that identify the experiment in the CSV files."""
        return self.dataset, self.method, self.variant

    @property
    def has_two_classes(self) -> bool:
        return self.classes == 2

    @property
    def is_constant(self) -> bool:
        """Return whether it is the constant guess, which has no curve and needs no calibrator."""
        return self.reference and self.method == CONSTANT

    @property
    def beyond_test(self) -> bool:
        """Return whether the experiment is also scored on shifted or OOD sets."""
        return self.shifted or self.has_ood

    @property
    def score_files(self) -> list[Path]:
        return self._files("scores.csv", "shift.csv")

    @property
    def resample_files(self) -> list[Path]:
        return self._files("resampled.csv", "shift-resampled.csv")

    @property
    def summary_files(self) -> list[Path]:
        return self._files("runs.json", "shift-notes.json")

    def _files(self, usual: str, beyond: str) -> list[Path]:
        """Return the usual file's path, and the second file's if there are shifted or OOD sets."""
        return [self.folder / name for name in ([usual, beyond] if self.beyond_test else [usual])]


@dataclass(frozen=True)
class Outline:
    """A study's experiments, and the tables and figures that it asks for. plan.json holds this."""

    name: str
    baseline: str
    focus: str | None  # the method that is also compared with every other method
    scoring: Scoring
    datasets: list[str]
    methods: list[str]
    entries: list[Entry]
    tables: dict[str, Table]
    figures: dict[str, Figure]
    margins: dict[str, float] = field(default_factory=dict)  # replace the metrics' default margins
    select: str | None = None  # None if the predictions were made elsewhere
    config: str = ""  # the resolved config, as YAML
    code: str = ""  # a hash of the code that makes the report
    # For each tabular data set, the name of each column and how it was read.
    columns: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    tensorboard: bool = False

    @property
    def calibrators(self) -> tuple[str, ...]:
        return self.scoring.calibrators

    @property
    def metrics(self) -> dict[str, Metric]:
        return JUDGED_METRICS | self.scoring.own_metrics

    def shown(self, view: View) -> dict[str, list[Entry]]:
        """Return the experiments that a table or figure shows, by data set, in its own order."""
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
    record: RunRecord | None  # an ensemble has its first member's; None if trained elsewhere
    reliability: dict[str, list[list[float]]]  # the reliability diagram, by calibrator
    risks: dict[str, list[float]]  # the risk at each of the usual coverages, by calibrator
    warnings: list[str]
    groups: float | None = None  # the effective number of groups, if the test rows come in groups
    # By calibrator: the view of two classes, or with more classes the scores of each subgroup.
    assessments: dict[str, Assessment] = field(default_factory=dict)
    subgroups: dict[str, dict[str, dict[str, ClassScores]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Search:
    """How an experiment's hyperparameters were chosen."""

    ranking: list[tuple[str, float]]  # the settings that could win and their scores, best first
    edges: list[str]  # the winner's settings that lie at the edge of their grid
    seeds: int  # the number of seeds behind the ranking
    diverged: int  # the number of search runs that diverged
    complete: bool  # whether every search run has ended
    otherwise: dict[int, str]  # by search seed, its settings if they are not the winner's


@dataclass(frozen=True)
class ExperimentSummary:
    """An experiment's search and its finished runs. runs.json holds this."""

    search: Search
    runs: list[RunSummary]
    diverged: int  # the number of selected runs that diverged
    reused: int  # the number of runs that other code trained, and that `reuse` accepts
    shift_notes: tuple[str, ...] = ()  # from shift-notes.json


@dataclass(frozen=True)
class Summary:
    """A study's outline and the summary of each experiment. summary.json holds this."""

    outline: Outline
    experiments: list[ExperimentSummary]  # in the order of the outline's entries
    unfinished: bool
    files: list[str]  # every file of the report, relative to the study's folder
    sizes: dict[str, int]  # the size of each CSV file behind the report, to notice a truncated file
    # What `macso export` ships, for each data set with a finished run that was trained here.
    shipping: dict[str, Shipping] = field(default_factory=dict)
