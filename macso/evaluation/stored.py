"""A finished run's scores, kept in its folder under the run's content and the scoring code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from macso.errors import UserError
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.metrics import METRICS
from macso.files import digest, load_arrays, read_json, write_json
from macso.runs import identity, store
from macso.runs.run import Run


def predictions(folder: Path) -> dict[str, Any]:
    path = folder / store.PREDICTIONS
    try:
        return load_arrays(path)
    except UserError as error:
        raise UserError(f"{path} {error}. Delete it, and the run is trained anew.") from None


@dataclass(frozen=True)
class Scoring:
    """How a study scores its runs."""

    bins: int
    calibrators: tuple[str, ...]

    @cached_property
    def name(self) -> str:
        """Of these settings and the code that applies them."""
        metrics = {name: metric.from_logits or metric.target for name, metric in METRICS.items()}
        calibrators = [(name, CALIBRATORS[name].target) for name in self.calibrators]
        targets = [*metrics.values(), *dict(calibrators).values()]
        code = identity.changes(scores.__name__, *(target.partition(":")[0] for target in targets))
        return digest(self.bins, metrics, calibrators, code)

    @cached_property
    def shift_name(self) -> str:
        return digest(self.name, identity.changes("macso.training.shift"))

    def path(self, folder: Path) -> Path:
        return folder / f"evaluation-{digest(self.name, store.content(folder))}.json"

    def shift_path(self, run: Run, shifted: str, code: str | None = None) -> Path:
        """For the prepared set named ``shifted``, and the code that ran the run's network."""
        key = digest(self.shift_name, shifted, store.content(run.folder), code or run.code_name)
        return run.folder / f"shift-{key}.json"

    def shifted(self, run: Run, shifted: str) -> dict[str, Any] | None:
        """The stored `rows`, and the set's `notes`. A reused run's own code comes first."""
        own_code = run.folder.name.rpartition("-")[2]
        paths = self.shift_path(run, shifted, own_code), self.shift_path(run, shifted)
        return next(filter(None, map(read_json, paths)), None)

    def of(self, folder: Path) -> dict[str, Any]:
        """The run's `scores.evaluate`, worked out now unless it is stored."""
        path = self.path(folder)
        if not (found := read_json(path)):
            found = scores.evaluate(predictions(folder), self.calibrators, self.bins)
            write_json(path, found)
        return dict(found)
