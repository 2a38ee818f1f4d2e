"""A run: one training, and the folder in which it is stored.

The folder's name is `s<seed>-<settings name>-<code name>`. So a run is found again by any study
that has the same data, settings and code, and a change to any of these gives a new folder.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from macso.runs import store
from macso.runs.identity import Code
from macso.runs.spec import RunSpec


def readable(label: str) -> str:
    """Return a label as a safe part of a file name. Two labels may give the same result."""
    return re.sub(r"[^a-z0-9+._-]+", "_", label.lower())[:80]


@dataclass(frozen=True)
class Prediction:
    """The code of a run's predictor, and the name of its folder, which ends in the code's name."""

    code: Code
    name: str


@dataclass(frozen=True)
class Run:
    """All that a job needs to train a run, or to find it.

    Attributes:
        data: the folder of the prepared data set.
        weights: the file of pretrained weights that the network starts from.
        parent: the folder that holds the run's folder.
        settings_name: a hash of the data and the spec, without the seed and the member.
        code_name: what `code.name()` returned when the study was planned.
        stand_in: under `reuse`, the folder of a finished run of other code that is used instead.
        prediction: the spec's predictor, if it has one. All other fields describe the training.
    """

    spec: RunSpec
    code: Code
    data: Path
    weights: Path | None
    parent: Path
    settings_name: str
    code_name: str
    stand_in: Path | None = None
    prediction: Prediction | None = None

    @cached_property
    def folder(self) -> Path:
        """Return the run's folder. A predictor's folder lies inside that of its training."""
        folder = self.stand_in or self.parent / f"{self.stem}-{self.code_name}"
        return folder / self.prediction.name if self.prediction else folder

    @property
    def trained(self) -> Self:
        """Return the run without its predictor. That run's folder has the weights."""
        if not self.prediction:
            return self
        return replace(self, spec=replace(self.spec, predictor=None), prediction=None)

    @property
    def stem(self) -> str:
        """Return the start of the folder's name, which does not depend on the code."""
        member = f"m{self.spec.member}" if self.spec.member else ""
        return f"s{self.spec.seed}{member}-{self.settings_name}"

    @property
    def place(self) -> tuple[int, int]:
        """Return the run's seed, and its index in that seed's ensemble."""
        return self.spec.seed, self.spec.member or 0

    def at(self, seed: int, member: int = 0) -> Self:
        """Return the same run under another seed, or as another member of an ensemble."""
        return replace(self, spec=replace(self.spec, seed=seed, member=member or None))

    def newest_with_other_code(self) -> Path | None:
        """Return the folder of the newest finished run that differs from this run only in code.

        Return None if there is no such run, or if this run itself has finished.
        """
        records = {path: store.finished(path) for path in self.parent.glob(f"{self.stem}-*")}
        if records.get(self.parent / f"{self.stem}-{self.code_name}"):
            return None
        ended = {path: record.ended for path, record in records.items() if record}
        return max(ended, key=ended.__getitem__, default=None)
