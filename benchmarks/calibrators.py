"""Temperature scaling and SMS beside probmetrics, and `macso score` with and without --val.

The rival needs `pip install probmetrics numba`.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from measure import MACSO, ROOT, made_up, parser, python, show

sys.path.insert(0, str(ROOT))

from macso.metrics import nll, softmax
from macso.posthoc import StructuredMatrixScaling, TemperatureScaling


def score_with_val(rows: int, classes: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        saving = f"import measure as m; m.save_predictions(m.Path(), {rows}, {classes})"
        python(folder := Path(name), "-c", saving)
        plain = python(folder, *MACSO, "score", "test.npz")
        both = python(folder, *MACSO, "score", "test.npz", "--val", "val.npz")
    return {"seconds": both.seconds, "ratio": both.seconds / plain.seconds, "mb": both.megabytes}


def objective(fitted: Any, probs: np.ndarray, labels: np.ndarray) -> float:
    """The validation NLL, and SMS's penalty."""
    rows, classes = probs.shape
    if isinstance(fitted, StructuredMatrixScaling):
        change, bias = fitted.weights - np.eye(classes), fitted.bias
    elif hasattr(fitted, "W_"):
        change, bias = fitted.W_[:, :-1] - np.eye(classes), fitted.W_[:, -1]
    else:
        return nll(probs, labels)
    weights = np.where(np.eye(classes), classes, classes * (classes - 1)) / rows
    return nll(probs, labels) + (weights * change**2).sum() + classes / rows * (bias**2).sum()


def race(ours: Callable[[], Any], theirs: Callable[[], Any], shape: tuple, rounds: int) -> dict:
    logits, labels = made_up(*shape, seed=0)
    sides = {"macso": (ours, logits), "probmetrics": (theirs, softmax(logits))}
    times: dict[str, list[float]] = {side: [] for side in sides}
    found = {}
    for side in list(sides) * (rounds + 1):  # the first turn warms up
        time.sleep(0.3)  # idle threads spin for a while, which would slow the other side
        (kind, given), start = sides[side], time.perf_counter()
        fitted = kind().fit(given, labels)
        times[side].append(time.perf_counter() - start)
        found[f"{side}_objective"] = f"{objective(fitted, fitted.predict_proba(given), labels):.7f}"
    seconds = {side: median(turns[1:]) for side, turns in times.items()}
    return found | {
        "seconds": seconds["macso"],
        "speedup": seconds["probmetrics"] / seconds["macso"],
    }


def main() -> None:
    given, results = parser(__doc__, rounds=3).parse_args(), {}
    for rows, classes in ((10_000, 200), (50_000, 1000)):
        found = score_with_val(rows, classes)
        results |= {f"score_val_{rows}x{classes}_{name}": x for name, x in found.items()}
    from probmetrics.calibrators import SMSCalibrator, TemperatureScalingCalibrator

    pairs = {
        "temperature": (TemperatureScaling, TemperatureScalingCalibrator),
        "sms": (StructuredMatrixScaling, SMSCalibrator),
    }
    for name, pair in pairs.items():
        for rows, classes in ((5000, 10), (5000, 100), (10_000, 200)):
            found = race(*pair, (rows, classes), given.rounds)
            results |= {f"{name}_{rows}x{classes}_{key}": x for key, x in found.items()}
    show(results, given.json)


if __name__ == "__main__":
    main()
