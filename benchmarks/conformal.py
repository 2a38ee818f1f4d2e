"""LAC sets of 50,000 x 1,000 probabilities, fitted and predicted, beside those of MAPIE."""

import time
from collections.abc import Callable
from statistics import median
from typing import Self

import numpy as np
from harness import parser, show
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from macso.conformal import ConformalSets
from macso.metrics import softmax

CLASSES, COVERAGE = 1000, 0.9


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose inputs are its probabilities, so that MAPIE pays for no model."""

    def fit(self, probs: np.ndarray, _labels: np.ndarray) -> Self:
        self.classes_ = np.arange(probs.shape[1])
        return self

    def predict_proba(self, probs: np.ndarray) -> np.ndarray:
        return probs

    def predict(self, probs: np.ndarray) -> np.ndarray:
        return probs.argmax(1)


def draw(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return calibrated probabilities, and their labels."""
    logits = 6 * rng.standard_normal((rows, CLASSES), np.float32)
    probs = softmax(logits)
    return probs, (probs.cumsum(1) > rng.random((rows, 1))).argmax(1)


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Return the processor's seconds that some work takes, and its result."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=50_000)
    given, rng = options.parse_args(), np.random.default_rng(0)
    (probs, labels), (new, _) = draw(rng, given.rows), draw(rng, given.rows)

    def theirs() -> np.ndarray:
        sets = SplitConformalClassifier(Given().fit(probs, labels), COVERAGE, "lac", prefit=True)
        return sets.conformalize(probs, labels).predict_set(new)[1][:, :, 0]

    def ours(rows: int = given.rows, score: str = "lac") -> np.ndarray:
        return ConformalSets(COVERAGE, score).fit(probs[:rows], labels[:rows]).predict(new[:rows])

    turns = []
    for _ in range(given.rounds):
        (rival, expected), (whole, found) = timed(theirs), timed(ours)
        turns.append((rival, whole, timed(lambda: ours(given.rows // 10))[0]))
    rival, whole, tenth = map(median, zip(*turns, strict=True))
    results = {
        "mapie_seconds": rival,
        "macso_seconds": whole,
        "speedup": rival / whole,
        "time_for_ten_times_the_rows": whole / tenth,
        "sets_that_differ": int((found != expected).any(1).sum()),
        "aps_seconds": timed(lambda: ours(score="aps"))[0],
    }
    show(results, given.json)
