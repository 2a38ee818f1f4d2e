"""What is known of each cell of a study."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from macso.config.schema import View
from macso.evaluation.stored import Scoring
from macso.files import read_json
from macso.runs import store
from macso.study.plan import Plan
from macso.study.runs import Cell
from macso.study.selection import Selection, choose
from macso.study.sources import averaged

COLUMNS = "dataset,method,variant,calibrator,seed,split,corruption,severity,metric,class,value"


@dataclass
class Seed:
    """A selected run that has finished."""

    folder: Path
    record: store.Record
    evaluation: dict[str, Any]
    shifted: list[dict[str, Any]]  # empty until every shifted set has been scored

    @property
    def history(self) -> list[dict[str, Any]]:
        return list(read_json(self.folder / store.HISTORY))


@dataclass
class Outcome:
    cell: Cell
    selection: Selection
    seeds: dict[int, Seed] = field(default_factory=dict)
    diverged: int = 0
    corruptions: list[str] = field(default_factory=list)  # those that are averaged

    @property
    def missing(self) -> int:
        return self.cell.seeds - len(self.seeds) - self.diverged

    @property
    def first(self) -> Seed:
        return next(iter(self.seeds.values()))

    def by_seed(
        self,
        metric: str,
        split: str = "test",
        calibrator: str = "none",
        severity: int | None = None,
    ) -> dict[int, float]:
        """Shifted sets are averaged within each seed, over all severities unless one is given."""
        found = self._scores.get((metric, split, calibrator, severity), {})
        return {seed: fmean(values) for seed, values in found.items()}

    def by_class(self, calibrator: str) -> list[list[float]]:
        """Class-wise ECE on the test set, a row for each seed."""
        found = self._scores.get(("classwise_ece", "test", calibrator, None), {})
        return [values[0] for values in found.values()]

    @property
    def severities(self) -> list[int]:
        return sorted({key[3] for key in self._scores if key[3] is not None})

    def seeds_text(self, counted: int) -> str:
        """A mean never hides the seeds that it leaves out."""
        gaps = {"diverged": self.diverged, "missing": self.cell.seeds - counted - self.diverged}
        said = ", ".join(f"{count} {why}" for why, count in gaps.items() if count)
        return f"{counted} ({said})" if said else str(counted)

    @cached_property
    def _scores(self) -> dict[tuple, dict[int, list]]:
        scores: dict[tuple, dict[int, list]] = defaultdict(lambda: defaultdict(list))
        for number, seed in self.seeds.items():
            kept = [row for row in seed.shifted if row["corruption"] in self.corruptions]
            for row in seed.evaluation["rows"] + kept:
                for metric, value in row["scores"].items():
                    for severity in {None, row.get("severity")}:
                        scores[metric, row["split"], row["calibrator"], severity][number].append(
                            value
                        )
        return dict(scores)

    def rows(self) -> Iterator[tuple]:
        """Its lines of metrics.csv."""
        for number, seed in self.seeds.items():
            classes = seed.record["data"]["classes"]
            for row in seed.evaluation["rows"] + seed.shifted:
                name = self.cell.dataset, self.cell.method, self.cell.variant, row["calibrator"]
                place = number, row["split"], row.get("corruption"), row.get("severity")
                for metric, value in row["scores"].items():
                    pairs = (
                        zip(classes, value, strict=True)
                        if isinstance(value, list)
                        else [("", value)]
                    )
                    yield from ((*name, *place, metric, *pair) for pair in pairs)


def _shifted(cell: Cell, folder: Path, evaluation: Scoring) -> list[dict[str, Any]]:
    rows = []
    for shift in cell.shifts:
        if not (found := read_json(evaluation.shift_path(folder, shift.source.name))):
            return []
        for row in found:
            corruption, _, severity = (shift.block or row["block"]).rpartition("/")
            rows.append(row | {"corruption": corruption, "severity": int(severity)})
    return rows


def gather(plan: Plan) -> list[Outcome]:
    """Finished runs that have not been scored yet are scored now."""
    evaluation, outcomes = plan.evaluation, []
    for cell in plan.cells:
        outcomes.append(outcome := Outcome(cell, selection := choose(cell)))
        if not selection.winner and selection.diverged:
            outcome.diverged = (
                cell.seeds if selection.complete else min(selection.diverged, cell.seeds)
            )
        for run in selection.runs:
            record = store.finished(run.folder)
            if record and record["status"] == "finished":
                scores = evaluation.of(run.folder), _shifted(cell, run.folder, evaluation)
                outcome.seeds[run.training.seed] = Seed(run.folder, record, *scores)
            elif record:
                outcome.diverged += 1
        if found := {row["corruption"] for seed in outcome.seeds.values() for row in seed.shifted}:
            outcome.corruptions = averaged(plan.config, cell.dataset, found)
    return sorted(outcomes, key=lambda outcome: plan.datasets.index(outcome.cell.dataset))


def shown(outcomes: list[Outcome], view: View) -> dict[str, list[Outcome]]:
    """By data set, those that a view asks for, in the order in which it names them."""
    groups = defaultdict(list)
    for method in view.methods or [None]:
        for outcome in outcomes:
            if method in (None, outcome.cell.method):
                groups[outcome.cell.dataset].append(outcome)
    return {name: groups[name] for name in view.datasets or list(groups) if name in groups}
