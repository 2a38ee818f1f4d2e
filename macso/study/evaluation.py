"""A finished run's scores, from its stored logits. They are kept in its folder."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from macso.errors import UserError
from macso.files import digest, load_arrays, read_json, write_json
from macso.metrics import reliability
from macso.posthoc import scoring
from macso.study import store
from macso.study.fingerprint import fingerprint


def predictions(folder: Path) -> dict[str, Any]:
    path = folder / store.PREDICTIONS
    try:
        return load_arrays(path)
    except UserError as error:
        raise UserError(f"{path} {error}. Delete it, and the run is trained anew.") from None


@dataclass(frozen=True)
class Evaluation:
    bins: int
    calibrators: tuple[str, ...]

    @property
    def name(self) -> str:
        return digest(self.bins, sorted(self.calibrators), fingerprint(__name__))

    def path(self, folder: Path) -> Path:
        return folder / f"evaluation-{self.name}.json"

    def shift_path(self, folder: Path, shifted: str) -> Path:
        """Where the scores on the prepared set named ``shifted`` are kept."""
        return (
            folder / f"shift-{digest(self.name, shifted, fingerprint('macso.training.shift'))}.json"
        )

    def of(self, folder: Path) -> dict[str, Any]:
        if found := read_json(self.path(folder)):
            return dict(found)
        stored = predictions(folder)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            fitted = scoring.fit(self.calibrators, stored["val_logits"], stored["val_labels"])
        rows, diagrams = [], {}
        for split in ("val", "test"):
            logits, labels = stored[f"{split}_logits"], stored[f"{split}_labels"]
            rows += scoring.score_rows(logits, labels, fitted, self.bins, split=split)
        for calibrator in ("none", *fitted):
            probs = scoring.probabilities(stored["test_logits"], calibrator, fitted)
            bins = reliability(probs, stored["test_labels"], self.bins)
            diagrams[calibrator] = np.nan_to_num(bins).tolist()
        notes = [str(warning.message) for warning in caught or ()]
        found = {"fitted": fitted, "rows": rows, "reliability": diagrams, "warnings": notes}
        write_json(self.path(folder), found)
        return found
