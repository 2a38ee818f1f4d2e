"""Reads a study's metrics.csv, comparisons.csv and summary.json for the verdicts and the report.

`Results` stands for the whole study, and holds an `Outcome` for each experiment.
"""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from macso.config.views import View
from macso.evaluation.calibrators import RAW, SCALED
from macso.evaluation.constant_baseline import scores_to_beat
from macso.runs import store
from macso.runs.record import DataSummary, RunRecord
from macso.summary.outline import Entry, ExperimentSummary, RunSummary, Summary
from macso.system import typed_json
from macso.system.errors import UserError, unknown
from macso.system.files import read_json, safe_cell

NAMES = ["dataset", "method", "variant"]  # the columns that identify an experiment
SPLITS = {"val": "validation set", "test": "test set", "shift": "shifted test sets"}
ALL_SEVERITIES = 0


def read_csv(path: Path, **numbers: str) -> pd.DataFrame:
    """Read a CSV file. ``numbers`` gives the dtype of each numeric column, and the rest are text.

    No type is guessed, so that a method called 007 or NA keeps its name.
    """
    texts = [name for name in pd.read_csv(path, nrows=0).columns if name not in numbers]
    blank = {column: [""] for column in numbers}
    # Text becomes a category only afterwards, or a column of digits would be read as numbers.
    types = dict.fromkeys(texts, "str") | numbers
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=blank)
    return table.astype(dict.fromkeys(texts, "category"))


@dataclass(eq=False)
class Outcome:
    """The scores, runs and costs of one experiment."""

    entry: Entry
    summary: ExperimentSummary
    scores: pd.DataFrame  # its rows of metrics.csv

    @property
    def title(self) -> str:
        return self.entry.title

    @property
    def runs(self) -> list[RunSummary]:
        return self.summary.runs

    @property
    def data(self) -> DataSummary:
        """Return the classes, counts and notes of the first run's data."""
        return self.runs[0].data

    @property
    def records(self) -> list[RunRecord]:
        """Return the records of the runs that were trained here."""
        return [run.record for run in self.runs if run.record]

    @property
    def groups(self) -> float | None:
        """Return the effective number of groups among the test rows, if they come in groups."""
        return self.runs[0].groups

    @cached_property
    def history(self) -> pd.DataFrame:
        """Return the training history, with a row for each seed, fold and epoch."""
        logs = {run.seed: read_json(run.folders[0] / store.HISTORY) for run in self.runs}
        return pd.concat(pd.DataFrame(rows).assign(seed=seed) for seed, rows in logs.items())

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Return the history with a row for each seed and epoch. With folds, it is the first's."""
        history = self.history
        return history[history.fold == 1] if "fold" in history else history

    @cached_property
    def resampled(self) -> dict[tuple[str, str, str, int], np.ndarray]:
        """Return the scores under the bootstrap weightings, by metric, split, calibrator and seed.

        An empty cell becomes NaN.
        """
        found = {}
        for path in self.entry.resample_files:
            _, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
            for calibrator, seed, split, metric, *cells in rows:
                values = np.array([cell or "nan" for cell in cells], float)
                found[metric, split, calibrator, int(seed)] = values
        return found

    def sets(self, split: str) -> list[str]:
        """Return the names of the corruptions ("shift") or OOD sets ("ood") that have scores."""
        return sorted(self.scores.corruption[self.scores.split == split].unique())

    def on_ood_set(self, name: str, metric: str, calibrator: str) -> pd.Series:
        """Return each seed's score on one OOD set."""
        scores = self.scores
        same = (scores.corruption == name) & (scores.metric == metric)
        return scores.value[same & (scores.calibrator == calibrator)]

    @cached_property
    def corruptions(self) -> list[str]:
        """Return the corruptions that tables and verdicts average over."""
        found = self.sets("shift")
        for name in self.entry.averaged if found else ():
            if name not in found:
                place = f"datasets.{self.entry.dataset}.averaged_corruptions"
                raise UserError(f"{place}: {unknown('corruption', name, found)}")
        return [name for name in found if name in (self.entry.averaged or found)]

    @cached_property
    def _by_seed(self) -> dict[tuple, dict[int, float]]:
        """Return each seed's mean score, by metric, split, calibrator and severity.

        This is a plain loop because pandas is too slow for so many small groups.
        """
        scores, averaged = self.scores, set(self.corruptions)
        found: dict[tuple, dict[int, list[float]]] = defaultdict(dict)
        names = "metric", "split", "calibrator", "severity", "corruption", "class", "seed", "value"
        rows = zip(*(scores[name].tolist() for name in names), strict=True)
        for metric, split, calibrator, severity, corruption, of_class, seed, value in rows:
            if of_class or math.isnan(value) or (split == "shift" and corruption not in averaged):
                continue
            for level in {ALL_SEVERITIES, severity} if split == "shift" else [ALL_SEVERITIES]:
                found[metric, split, calibrator, level].setdefault(seed, []).append(value)
        return {
            key: {seed: fmean(values[seed]) for seed in sorted(values)}
            for key, values in found.items()
        }

    def by_seed(
        self,
        metric: str,
        split: str = "test",
        calibrator: str = RAW,
        severity: int = ALL_SEVERITIES,
    ) -> dict[int, float]:
        """Return each seed's score. A seed without a score is left out.

        On the splits "shift" and "ood", a score is the mean over the sets. Shifted sets are
        averaged over all severities, unless one ``severity`` is given.
        """
        return self._by_seed.get((metric, split, calibrator, severity), {})

    def mean(self, metric: str, split: str = "test", calibrator: str = RAW) -> float:
        """Return the mean score over the seeds, or NaN if there is no score."""
        return fmean(self.by_seed(metric, split, calibrator).values() or [math.nan])

    @cached_property
    def learnt_nothing(self) -> int:
        """Return how many runs do not beat a constant prediction, even with temperature scaling."""
        count = 0
        for run in self.runs:
            counts = run.data.counts
            # Predictions that were made elsewhere come without the training set's class counts.
            shares = counts.get("train") or counts.get("val") or counts["test"]
            limits = scores_to_beat(shares, counts["test"])
            count += not any(
                self.by_seed(metric, "test", calibrator).get(run.seed, math.inf) < limits[metric]
                for metric, calibrator in product(limits, (RAW, SCALED))
            )
        return count

    def cost(self, name: str) -> pd.Series:
        """Return one field of the cost record, for each run that has a value of it.

        No times are returned if any run shared its GPU with other runs.
        """
        costs = [record.cost for record in self.records]
        if name.endswith("_seconds") and any(cost.sharing > 1 for cost in costs):
            costs = []
        return pd.Series([getattr(cost, name) for cost in costs], dtype=float).dropna()

    @property
    def devices(self) -> list[str]:
        """Return the names of the devices that trained the runs."""
        return sorted({record.cost.device for record in self.records})

    @cached_property
    def passes(self) -> float:
        """Return the forward passes in one prediction, or NaN if the runs were made elsewhere."""
        if not self.records:
            return math.nan
        record = self.records[0]
        return len(self.runs[0].folders) * (record.cost.passes or record.training.recipe.networks)

    @cached_property
    def training_seconds(self) -> float:
        """Return the time that one seed takes to train, or NaN if it is unknown.

        Each epoch counts with its fastest seed, because other work on a machine can only slow it.
        """
        if self.entry.reference and self.runs:
            return float(self.cost("training_seconds").min())
        if self.cost("epoch_seconds").empty:
            return math.nan
        fastest = self.history.groupby("epoch").seconds.transform("min")
        return float(fastest.sum()) / len(self.runs) * len(self.runs[0].folders)

    def by_class(self, calibrator: str) -> pd.DataFrame:
        """Return the class-wise test ECE, with a row for each seed and a column for each class."""
        scores = self.scores
        rows = scores[(scores.metric == "classwise_ece") & (scores.calibrator == calibrator)]
        numbered = rows.assign(number=rows.groupby("seed").cumcount())
        return numbered.pivot(index="seed", columns="number", values="value")

    @property
    def severities(self) -> list[int]:
        """Return the severities at which the averaged corruptions were scored."""
        averaged = (self.scores.split == "shift") & self.scores.corruption.isin(self.corruptions)
        return sorted(map(int, self.scores.severity[averaged].unique()))

    def seeds_text(self, counted: int) -> str:
        """Return the number of seeds in a mean and of seeds left out, such as "3 (2 missing)"."""
        diverged = self.summary.diverged
        gaps = {"diverged": diverged, "missing": self.entry.seeds - counted - diverged}
        said = ", ".join(f"{count} {why}" for why, count in gaps.items() if count)
        return f"{counted} ({said})" if said else str(counted)


class Results:
    """The results of a study, read from its folder. ``summary`` stands in for summary.json."""

    def __init__(self, folder: Path, summary: Summary | None = None) -> None:
        self.folder = folder
        self.summary = summary or typed_json.load(folder / "summary.json", Summary)
        self.outline = self.summary.outline
        self.metrics = self.outline.metrics
        self._unmoved: dict[tuple[str, str], bool] = {}
        scores = read_csv(folder / "metrics.csv", seed="int64", severity="float64", value="float64")
        indices = scores.groupby(NAMES, observed=True).indices
        self.outcomes = {
            entry.key: Outcome(entry, runs, scores.iloc[indices.get(_as_written(entry), [])])
            for entry, runs in zip(self.outline.entries, self.summary.experiments, strict=True)
        }

    def title_of(self, method: str) -> str:
        """Return a method's title, without the value of any sweep."""
        entry = next(entry for entry in self.outline.entries if entry.method == method)
        return entry.title.removesuffix(entry.label.removeprefix(method))

    @property
    def baseline_title(self) -> str:
        return self.title_of(self.outline.baseline)

    def ignores_scaling(self, metric: str, split: str) -> bool:
        """Return whether temperature scaling leaves a metric unchanged, as it does accuracy.

        Such a metric is compared only as trained.
        """
        if (metric, split) not in self._unmoved:
            self._unmoved[metric, split] = all(
                o.by_seed(metric, split, RAW) == o.by_seed(metric, split, SCALED)
                for o in self.outcomes.values()
            )
        return self._unmoved[metric, split]

    def verdict(self, entry: Entry, metric: str, split: str, calibrator: str) -> str | None:
        """Return the verdict against the baseline with the same calibrator, if there is one."""
        if calibrator == SCALED and self.ignores_scaling(metric, split):
            calibrator = RAW
        return self._verdicts.get((entry.key, metric, split, calibrator))

    @cached_property
    def _verdicts(self) -> dict[tuple, str]:
        """Return the verdicts against the baseline, by experiment, metric, split and calibrator.

        A method may be compared with the baseline at several values of a sweep. If those verdicts
        disagree, the result is "unresolved".
        """
        found: dict[tuple, str] = {}
        for row in self.comparisons.itertuples():
            if row.against_baseline and row.calibrator == row.baseline_calibrator:
                key = row.ours.key, row.metric, row.split, row.calibrator
                agrees = found.get(key, row.verdict) == row.verdict
                found[key] = row.verdict if agrees else "unresolved"
        return found

    def of(self, dataset: str) -> list[Outcome]:
        """Return the experiments on one data set."""
        return [outcome for outcome in self.outcomes.values() if outcome.entry.dataset == dataset]

    def shown(self, view: View) -> dict[str, list[Outcome]]:
        """Return the experiments that a table or figure shows, by data set."""
        groups = self.outline.shown(view)
        return {name: [self.outcomes[entry.key] for entry in groups[name]] for name in groups}

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Return the rows of comparisons.csv, with three more columns.

        `ours` and `theirs` hold the `Entry` of each side. `against_baseline` says whether `theirs`
        is the study's baseline.
        """
        numbers = "seeds", "difference", "low", "high", "margin", "seeds_needed", "test_data_factor"
        rows = read_csv(self.folder / "comparisons.csv", **dict.fromkeys(numbers, "float64"))
        entries = {_as_written(entry): entry for entry in self.outline.entries}
        sides = {"ours": NAMES, "theirs": ["dataset", "baseline", "baseline_variant"]}
        for side, columns in sides.items():
            keys = rows[columns].itertuples(index=False, name=None)
            rows[side] = pd.Series([entries[key] for key in keys], dtype=object)
        return rows.assign(against_baseline=rows.baseline == safe_cell(self.outline.baseline))

    def compared(self, outcomes: list[Outcome]) -> pd.DataFrame:
        """Return a copy of the comparisons whose first side is one of these experiments."""
        keys = {outcome.entry.key for outcome in outcomes}
        return self.comparisons.loc[[entry.key in keys for entry in self.comparisons.ours]].copy()


def _as_written(entry: Entry) -> tuple[object, ...]:
    """Return an experiment's key as the CSV files spell it, with any formula made harmless."""
    return tuple(map(safe_cell, entry.key))
