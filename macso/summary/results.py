"""A study's two CSV files and its summary, read back for tables, figures and the page."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean

import pandas as pd

from macso.config.views import View
from macso.evaluation.calibrators import RAW, SCALED
from macso.evaluation.constant_baseline import scores_to_beat
from macso.runs import store
from macso.runs.record import DataSummary, RunRecord
from macso.summary.outline import Entry, ExperimentSummary, RunSummary, Summary
from macso.system import typed_json
from macso.system.errors import UserError, unknown
from macso.system.files import inert, read_json

NAMES = ["dataset", "method", "variant"]
SPLITS = {"val": "validation set", "test": "test set", "shift": "shifted test sets"}
ALL_SEVERITIES = 0


def read_csv(path: Path, **numbers: str) -> pd.DataFrame:
    """All columns are text but those named, so that a method called 007 or NA stays itself."""
    texts = [name for name in pd.read_csv(path, nrows=0).columns if name not in numbers]
    blank = {column: [""] for column in numbers}
    # Read as a category, a column that holds only digits would become numbers.
    types = dict.fromkeys(texts, "str") | numbers
    table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=blank)
    return table.astype(dict.fromkeys(texts, "category"))


@dataclass(eq=False)
class Outcome:
    """How an experiment turned out."""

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
        """The classes, counts and notes of the first run's data."""
        return self.runs[0].data

    @property
    def records(self) -> list[RunRecord]:
        """Return the records of the runs that were trained here."""
        return [run.record for run in self.runs if run.record]

    @property
    def groups(self) -> float | None:
        """The effective number of groups among the test rows, if they come in groups."""
        return self.runs[0].groups

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row per seed and epoch."""
        logs = {run.seed: read_json(run.folders[0] / store.HISTORY) for run in self.runs}
        return pd.concat(pd.DataFrame(rows).assign(seed=seed) for seed, rows in logs.items())

    def sets(self, split: str) -> list[str]:
        """The corruptions, or the OOD sets, that it was scored on."""
        return sorted(self.scores.corruption[self.scores.split == split].unique())

    def on_ood_set(self, name: str, metric: str, calibrator: str) -> pd.Series:
        scores = self.scores
        same = (scores.corruption == name) & (scores.metric == metric)
        return scores.value[same & (scores.calibrator == calibrator)]

    @cached_property
    def corruptions(self) -> list[str]:
        """Those that are averaged."""
        found = self.sets("shift")
        for name in self.entry.averaged if found else ():
            if name not in found:
                place = f"datasets.{self.entry.dataset}.averaged_corruptions"
                raise UserError(f"{place}: {unknown('corruption', name, found)}")
        return [name for name in found if name in (self.entry.averaged or found)]

    @cached_property
    def _by_seed(self) -> dict[tuple, dict[int, float]]:
        """By metric, split, calibrator and severity. There are too many such groups for pandas."""
        scores, averaged = self.scores, set(self.corruptions)
        found: dict[tuple, dict[int, list[float]]] = defaultdict(dict)
        names = "metric", "split", "calibrator", "severity", "corruption", "class", "seed", "value"
        rows = zip(*(scores[name].tolist() for name in names), strict=True)
        for metric, split, calibrator, severity, corruption, name, seed, value in rows:
            if name or math.isnan(value) or (split == "shift" and corruption not in averaged):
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
        """Shifted and OOD sets are averaged in each seed; over all severities, or at one."""
        return self._by_seed.get((metric, split, calibrator, severity), {})

    def mean(self, metric: str, split: str = "test", calibrator: str = RAW) -> float:
        """Over the seeds."""
        return fmean(self.by_seed(metric, split, calibrator).values() or [math.nan])

    @cached_property
    def learnt_nothing(self) -> int:
        """How many of its runs beat no constant prediction, even after temperature scaling."""
        count = 0
        for run in self.runs:
            counts = run.data.counts
            # Of a user's files the training set is unknown.
            shares = counts.get("train") or counts.get("val") or counts["test"]
            limits = scores_to_beat(shares, counts["test"])
            count += not any(
                self.by_seed(metric, "test", calibrator).get(run.seed, math.inf) < limits[metric]
                for metric, calibrator in product(limits, (RAW, SCALED))
            )
        return count

    def cost(self, name: str) -> pd.Series:
        """Of each run that has it recorded. Runs that took turns on a GPU have no times."""
        costs = [record.cost for record in self.records]
        if name.endswith("_seconds") and any(cost.sharing > 1 for cost in costs):
            costs = []
        return pd.Series([getattr(cost, name) for cost in costs], dtype=float).dropna()

    @property
    def devices(self) -> list[str]:
        return sorted({record.cost.device for record in self.records})

    @cached_property
    def passes(self) -> float:
        """The networks in one prediction; NaN where nothing was trained here."""
        return len(self.runs[0].folders) if self.records else math.nan

    @cached_property
    def training_seconds(self) -> float:
        """Of one seed. Each epoch counts by its fastest seed, since other work only slows it."""
        if self.cost("epoch_seconds").empty:
            return math.nan
        return float(self.history.groupby("epoch").seconds.min().sum()) * self.passes

    def by_class(self, calibrator: str) -> pd.DataFrame:
        """Class-wise ECE on the test set: a row per seed, and a column per class's number."""
        scores = self.scores
        rows = scores[(scores.metric == "classwise_ece") & (scores.calibrator == calibrator)]
        numbered = rows.assign(number=rows.groupby("seed").cumcount())
        return numbered.pivot(index="seed", columns="number", values="value")

    @property
    def severities(self) -> list[int]:
        shifted = self.scores[
            (self.scores.split == "shift") & self.scores.corruption.isin(self.corruptions)
        ]
        return sorted(map(int, shifted.severity.unique()))

    def seeds_text(self, counted: int) -> str:
        """A mean never hides the seeds that it leaves out."""
        diverged = self.summary.diverged
        gaps = {"diverged": diverged, "missing": self.entry.seeds - counted - diverged}
        said = ", ".join(f"{count} {why}" for why, count in gaps.items() if count)
        return f"{counted} ({said})" if said else str(counted)


class Results:
    def __init__(self, folder: Path, summary: Summary | None = None) -> None:
        self.folder = folder
        self.summary = summary or typed_json.load(folder / "summary.json", Summary)
        self.outline = self.summary.outline
        self.metrics = self.outline.metrics
        self._unmoved: dict[tuple[str, str], bool] = {}
        scores = read_csv(folder / "metrics.csv", seed="int64", severity="float64", value="float64")
        places = scores.groupby(NAMES, observed=True).indices
        self.outcomes = {
            entry.key: Outcome(entry, known, scores.iloc[places.get(_as_written(entry), [])])
            for entry, known in zip(self.outline.entries, self.summary.experiments, strict=True)
        }

    def title_of(self, method: str) -> str:
        """Without any value of a sweep."""
        entry = next(entry for entry in self.outline.entries if entry.method == method)
        return entry.title.removesuffix(entry.label.removeprefix(method))

    @property
    def baseline_title(self) -> str:
        return self.title_of(self.outline.baseline)

    def ignores_scaling(self, metric: str, split: str) -> bool:
        """As accuracy does. Such a metric is compared only as trained."""
        if (metric, split) not in self._unmoved:
            self._unmoved[metric, split] = all(
                o.by_seed(metric, split, RAW) == o.by_seed(metric, split, SCALED)
                for o in self.outcomes.values()
            )
        return self._unmoved[metric, split]

    def verdict(self, entry: Entry, metric: str, split: str, calibrator: str) -> str | None:
        """Against the baseline with the same calibrator, if they are compared."""
        if calibrator == SCALED and self.ignores_scaling(metric, split):
            calibrator = RAW
        return self._verdicts.get((entry.key, metric, split, calibrator))

    @cached_property
    def _verdicts(self) -> dict[tuple, str]:
        """A method may be compared with the baseline at several values of a sweep."""
        found: dict[tuple, str] = {}
        for row in self.comparisons.itertuples():
            if (
                row.theirs.method == self.outline.baseline
                and row.calibrator == row.baseline_calibrator
            ):
                key = row.ours.key, row.metric, row.split, row.calibrator
                found[key] = (
                    row.verdict if found.get(key, row.verdict) == row.verdict else "unresolved"
                )
        return found

    def of(self, dataset: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes.values() if outcome.entry.dataset == dataset]

    def shown(self, view: View) -> dict[str, list[Outcome]]:
        groups = self.outline.shown(view)
        return {name: [self.outcomes[entry.key] for entry in groups[name]] for name in groups}

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """comparisons.csv, with the `Entry` of each row's two sides as `ours` and `theirs`."""
        numbers = dict.fromkeys(
            ("seeds", "difference", "low", "high", "margin", "seeds_needed", "test_data_factor"),
            "float64",
        )
        rows = read_csv(self.folder / "comparisons.csv", **numbers)
        entries = {_as_written(entry): entry for entry in self.outline.entries}
        sides = {"ours": NAMES, "theirs": ["dataset", "baseline", "baseline_variant"]}
        for side, columns in sides.items():
            keys = rows[columns].itertuples(index=False, name=None)
            rows[side] = pd.Series([entries[key] for key in keys], dtype=object)
        return rows

    def compared(self, outcomes: list[Outcome]) -> pd.DataFrame:
        """The comparisons of some experiments, with whether each is `against_baseline`."""
        keys = {outcome.entry.key for outcome in outcomes}
        rows = self.comparisons.loc[[entry.key in keys for entry in self.comparisons.ours]]
        against = [entry.method == self.outline.baseline for entry in rows.theirs]
        return rows.assign(against_baseline=pd.Series(against, rows.index, dtype=bool))


def _as_written(entry: Entry) -> tuple[object, ...]:
    return tuple(map(inert, entry.key))
