"""Scores finished runs from their stored logits, and keeps the scores in the runs' folders.

A file of scores is named by a hash of the run, the settings and the scoring code. So a run is
scored again exactly when one of these has changed. An ensemble is scored like a single run, and its
scores lie in the folder of its first member.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS, SCALED
from macso.evaluation.metrics import METRICS, Metric
from macso.evaluation.records import Evaluation, Fitted
from macso.evaluation.set_metrics import USUAL_COVERAGE
from macso.predictions.base import Predictions, pooled
from macso.runs import identity, store
from macso.runs.record import RunRecord
from macso.runs.run import Run
from macso.system.errors import UserError
from macso.system.files import (
    digest,
    load_arrays,
    read_json,
    unless_read_only,
    write_json,
)
from macso.system.user_code import make_importable


def arrays(folder: Path) -> dict[str, Any]:
    """Return the arrays that a run has stored, by name."""
    path, groups = folder / store.PREDICTIONS, folder / store.GROUPS
    try:
        return load_arrays(path) | (load_arrays(groups) if groups.exists() else {})
    except UserError as error:
        raise UserError(f"{path} {error}. Delete it, and the run is trained anew.") from None


def predictions(*folders: Path) -> tuple[Predictions, Predictions]:
    """Return the validation and test predictions of a run, or of an ensemble's members together."""
    members = [arrays(folder) for folder in folders]
    val, test = (
        Predictions.of_logits(
            pooled([member[f"{split}_logits"] for member in members]),
            members[0][f"{split}_labels"],
            members[0].get(f"{split}_groups"),
        )
        for split in ("val", "test")
    )
    return val, test


def rare_classes(record: RunRecord) -> list[int]:
    """Return the half of a long-tailed run's classes that have the fewest rows."""
    if not record.training.recipe.imbalance:
        return []
    counts = np.add(record.data.counts["train"], record.data.counts["val"])
    return np.argsort(-counts, kind="stable")[(len(counts) + 1) // 2 :].tolist()


def _code_of(*targets: str | None) -> dict[str, str]:
    """Return the versions of the scoring code and of some `module:name` targets."""
    return identity.changes(scores.__name__, *(t.partition(":")[0] for t in targets if t))


@cache
def scaled_nll_code() -> str:
    """Return a hash of the code behind `scaled_val_nll`."""
    return digest(_code_of(CALIBRATORS[SCALED].target))


def scaled_val_nll(folder: Path) -> float:
    """Return a run's validation NLL after temperature scaling, and keep it for the next call."""
    path = folder / f"scaled-{digest(scaled_nll_code(), store.content(folder))}.json"
    if (found := read_json(path)) is None:
        found = {"val_nll": scores.scaled_nll(predictions(folder)[0])}
        with unless_read_only():
            write_json(path, found)
    return float(found["val_nll"])


@dataclass(frozen=True)
class Scoring:
    """The settings by which a study scores its runs, and the scores that are stored under them."""

    bins: int
    calibrators: tuple[str, ...]
    own_metrics: dict[str, Metric] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()  # in which a user's modules lie
    coverage: float = USUAL_COVERAGE  # of conformal sets, whose scores are not stored

    @property
    def own(self) -> list[str]:
        """Return the names of the user's calibrators and metrics, as `module:Name`."""
        return [*(name for name in self.calibrators if name not in CALIBRATORS), *self.own_metrics]

    @cached_property
    def name(self) -> str:
        """Return a hash of these settings and of the code that applies them."""
        targets = [t for m in METRICS.values() for t in (m.target, m.from_logits, m.resampled)]
        targets += [CALIBRATORS[name].target for name in self.calibrators if name in CALIBRATORS]
        theirs = identity.Code(tuple(name.partition(":")[0] for name in self.own), self.folders)
        code = _code_of(*targets), theirs.name()
        return digest(self.bins, [*METRICS, *self.own], self.calibrators, targets, code)

    @cached_property
    def shift_name(self) -> str:
        """Return a hash that also covers the code which runs networks on shifted sets."""
        return digest(self.name, identity.changes("macso.training.shift"))

    def shift_path(self, runs: Sequence[Run], shifted: str, as_trained: bool = False) -> Path:
        """Return the file for one seed's scores on the prepared set that is named ``shifted``.

        The name covers the code that runs the networks: the present code, or with ``as_trained``
        the code that trained them. The two differ only for a run that is reused.
        """
        codes = [
            run.trained.folder.name.rpartition("-")[2] if as_trained else run.code_name
            for run in runs
        ]
        key = digest(self.shift_name, shifted, [store.content(run.folder) for run in runs], codes)
        return runs[0].folder / f"shift-{key}.json"

    def shifted(self, runs: Sequence[Run], shifted: str) -> Path | None:
        """Return the file with one seed's scores on a shifted set, or None if there is none."""
        paths = (self.shift_path(runs, shifted, as_trained) for as_trained in (True, False))
        return next(filter(Evaluation.is_saved, paths), None)

    def evaluate(
        self, val: Predictions | None, test: Predictions, rare: Sequence[int] = ()
    ) -> Evaluation:
        """Fit the calibrators on ``val`` and score both splits, without storing anything."""
        if self.own:
            make_importable(self.folders)
        return scores.evaluate(val, test, self.calibrators, self.bins, self.own_metrics, rare)

    def _path(self, *folders: Path) -> Path:
        added = [store.GROUPS] if (folders[0] / store.GROUPS).exists() else []
        key = digest(self.name, *map(store.content, folders), *added)
        return folders[0] / f"evaluation-{key}.json"

    def has(self, *folders: Path) -> bool:
        """Return whether the scores of a run, or of an ensemble's members, are stored."""
        return Evaluation.is_saved(self._path(*folders))

    def of(self, *folders: Path) -> Evaluation:
        """Return the scores of a run or an ensemble. They are computed once, and then stored."""
        if Evaluation.is_saved(path := self._path(*folders)):
            return Evaluation.load(path)
        found = self.evaluate(*predictions(*folders), rare_classes(store.record_of(folders[0])))
        built_in = {name: x for name, x in found.fitted.items() if name in CALIBRATORS}
        found = replace(found, fitted=built_in)
        with unless_read_only():
            found.save(path)
        return found

    def fitted(self, *folders: Path) -> Fitted:
        """Return the fitted calibrators of a run or an ensemble.

        A user's calibrator is fitted again, because storing it would take a pickle.
        """
        found = self.of(*folders).fitted
        if self.own:
            make_importable(self.folders)
            theirs = [name for name in self.calibrators if name not in found]
            val, _ = predictions(*folders)
            found |= scores.fit(theirs, val.logits, val.labels)[0]
        return {name: found[name] for name in self.calibrators}
