"""A run: one training, and the folder that its settings, data and code name."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from macso.runs import store
from macso.runs.identity import Code
from macso.runs.spec import RunSpec


def readable(label: str) -> str:
    """Part of a file's name, beside a hash that makes it unique."""
    return re.sub(r"[^a-z0-9+._-]+", "_", label.lower())[:80]


@dataclass(frozen=True)
class Run:
    """All that a job needs to train it."""

    spec: RunSpec
    code: Code
    data: Path  # the prepared data set's folder
    weights: Path | None  # the pretrained ones that it starts from
    parent: Path
    settings_name: str  # a hash of the data and the spec, without its seed and member
    code_name: str
    stand_in: Path | None = None  # a finished run of other code, under `reuse`

    @cached_property
    def folder(self) -> Path:
        return self.stand_in or self.parent / f"{self.stem}-{self.code_name}"

    @property
    def stem(self) -> str:
        member = f"m{self.spec.member}" if self.spec.member else ""
        return f"s{self.spec.seed}{member}-{self.settings_name}"

    @property
    def place(self) -> tuple[int, int]:
        """Its seed, and its number in that seed's ensemble."""
        return self.spec.seed, self.spec.member or 0

    def at(self, seed: int, member: int = 0) -> Self:
        return replace(self, spec=replace(self.spec, seed=seed, member=member or None))

    def of_other_code(self) -> Path | None:
        """Unless this run has finished: the newest finished one that differs only in its code."""
        records = {path: store.finished(path) for path in self.parent.glob(f"{self.stem}-*")}
        if records.get(self.parent / f"{self.stem}-{self.code_name}"):
            return None
        ended = {path: record.ended for path, record in records.items() if record}
        return max(ended, key=ended.__getitem__, default=None)
