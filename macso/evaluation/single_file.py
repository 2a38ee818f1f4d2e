"""Scores one file of a user's predictions, for `macso score`. It computes no intervals."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from macso import metrics
from macso.evaluation import scores
from macso.evaluation.calibrators import RAW, SCALED, usual_calibrators
from macso.evaluation.records import Evaluation, Fitted, Scores
from macso.evaluation.stored import Scoring
from macso.metrics.inputs import TopLabel
from macso.predictions import reading
from macso.predictions.base import Predictions
from macso.system.progress_bars import progress
from macso.system.user_code import make_importable


def score_file(
    file: Path, scoring: Scoring, val: Path | None = None, ood: Path | None = None
) -> tuple[Predictions | TopLabel, Evaluation]:
    """Return the file's predictions and their scores. Calibrators are fitted on ``val``."""
    if scoring.own:
        make_importable(scoring.folders)
    bins, own = scoring.bins, scoring.own_metrics
    test = reading.read_whole(file, "test") if val or ood or own else reading.read(file)
    if isinstance(test, TopLabel):
        diagram = np.nan_to_num(metrics.reliability(test, (), bins)).tolist()
        found = [Scores("test", RAW, scores.score_top_label(test, bins), reliability=diagram)]
        note = "The file has only the top confidence, so NLL, Brier and SCE cannot be known."
        return test, Evaluation(found, notes=[note])
    unfamiliar = reading.read_ood(ood, test, file) if ood else None
    notes, fitted = list(reading.notes(test, file)), Fitted()
    if val:
        held_out = reading.read_val(val, test, file)
        notes += reading.notes(held_out, val)
        logits, labels = held_out.logits, held_out.labels
        del held_out  # its probabilities take twice the memory of its logits
        names = scoring.calibrators or usual_calibrators(len(test.classes))
        fitted, warned = scores.fit(progress(names, "Fitting"), logits, labels)
        notes += (f"Warning: {text}." for text in warned)
        del logits
    found = scores.score_split("test", test, fitted, bins, own, intervals=False)
    if unfamiliar:
        on_ood = scores.score_ood(test, unfamiliar, fitted, intervals=False)
        found = [replace(a, values=a.values | b.values) for a, b in zip(found, on_ood, strict=True)]
    return test, Evaluation(found, fitted, notes=notes)


def to_json(test: Predictions | TopLabel, evaluation: Evaluation, bins: int) -> dict[str, Any]:
    """Return what `--json` prints: the raw scores, and each calibrator's under `calibrated`."""
    by_calibrator: dict[str, dict[str, Any]] = {}
    for name, row in evaluation.on("test").items():
        # JSON has no NaN.
        by_calibrator[name] = {key: None if math.isnan(x) else x for key, x in row.values.items()}
        if isinstance(test, Predictions):
            by_class = dict(zip(test.classes, row.classwise_ece, strict=True))
            by_calibrator[name]["classwise_ece"] = by_class
    rows = len(test.right if isinstance(test, TopLabel) else test.labels)
    content = {"rows": rows, "bins": bins, **by_calibrator.pop(RAW), "notes": evaluation.notes}
    if SCALED in evaluation.fitted:
        content["temperature"] = evaluation.fitted[SCALED]["temperature"]
    return content | ({"calibrated": by_calibrator} if by_calibrator else {})
