"""The scores of some predictions, as typed records and as the files that a run stores them in."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from macso.metrics.inputs import Array
from macso.system.files import (
    have_sizes,
    load_arrays,
    read_json,
    write_arrays,
    write_json,
)

Split = Literal["val", "test", "shift", "ood"]
# By a calibrator's name: the parameters of a built-in calibrator, or a user's calibrator itself.
Fitted = dict[str, Any]


@dataclass(frozen=True)
class Scores:
    """The scores of one model on one set of rows, under one calibrator.

    Attributes:
        values: each metric's value.
        resampled: each metric's value on each bootstrap sample of the rows.
        set_name: the name of the corruption or of the OOD set.
        severity: the corruption's severity, from 1.
        classwise_ece: each class's calibration error. Only the test split has it and what follows.
        reliability: the points of the reliability diagram.
        risks: the error rate at each coverage of the risk-coverage curve.
        groups: the effective number of groups, if the rows come in groups.
    """

    split: Split
    calibrator: str
    values: dict[str, float]
    resampled: dict[str, Array] = field(default_factory=dict)
    set_name: str = ""
    severity: int | None = None
    classwise_ece: list[float] = field(default_factory=list)
    reliability: list[list[float]] = field(default_factory=list)
    risks: list[float] = field(default_factory=list)
    groups: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the stored form, which names the resampled metrics without their values."""
        by_class = {"classwise_ece": self.classwise_ece} if self.classwise_ece else {}
        row = {
            "split": self.split,
            "calibrator": self.calibrator,
            "scores": self.values | by_class,
            "resampled": list(self.resampled),
            "block": self.severity and f"{self.set_name}/{self.severity}",
            "reliability": self.reliability,
            "risks": self.risks,
            "groups": self.groups,
        }
        return {key: value for key, value in row.items() if value}

    @classmethod
    def from_json(cls, row: dict[str, Any], resampled: dict[str, Array]) -> Self:
        values = dict(row["scores"])
        by_class = values.pop("classwise_ece", [])
        test_only = {key: row[key] for key in ("reliability", "risks", "groups") if key in row}
        scores = cls(row["split"], row["calibrator"], values, resampled, **test_only)
        return replace(scores, classwise_ece=by_class).of_block(row.get("block", ""))

    def of_block(self, block: str) -> Self:
        """Label the scores by their block of a prepared set, if it is `corruption/severity`."""
        name, slash, severity = block.rpartition("/")
        return replace(self, set_name=name, severity=int(severity)) if slash else self


@dataclass(frozen=True)
class Evaluation:
    """All scores of one model on some splits, with its calibrators and what is worth telling.

    Attributes:
        warnings: what the calibrators warned of while they were fitted.
        notes: what was noticed while a shifted or OOD set was read.
    """

    scores: list[Scores]
    fitted: Fitted = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def on(self, split: Split) -> dict[str, Scores]:
        """Return the scores on a split of one set, by calibrator."""
        return {scores.calibrator: scores for scores in self.scores if scores.split == split}

    def without_intervals(self) -> Self:
        """Drop the bootstrap's values, so that no verdict is drawn from these scores."""
        return replace(self, scores=[replace(scores, resampled={}) for scores in self.scores])

    def save(self, path: Path) -> None:
        """Write a JSON file, and the bootstrap's many values to a binary file beside it."""
        resampled = [values for scores in self.scores for values in scores.resampled.values()]
        binary = path.with_suffix(".npz")
        write_arrays(binary, resampled=np.array(resampled, np.float32))
        content = {"fitted": self.fitted, "warnings": self.warnings, "notes": self.notes}
        rows = [scores.to_json() for scores in self.scores]
        write_json(path, content | {"rows": rows, "files": {binary.name: binary.stat().st_size}})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = read_json(path)
        resampled = iter(load_arrays(path.with_suffix(".npz"))["resampled"])
        scores = [
            Scores.from_json(row, {metric: next(resampled) for metric in row.get("resampled", ())})
            for row in content["rows"]
        ]
        others = {key: content[key] for key in ("fitted", "warnings", "notes") if key in content}
        return cls(scores, **others)

    @staticmethod
    def is_saved(path: Path) -> bool:
        content = read_json(path)
        return bool(content) and have_sizes(path.parent, content["files"])
