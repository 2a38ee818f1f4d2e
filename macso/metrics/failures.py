"""How well confidence tells right predictions from wrong ones."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.inputs import Array
from macso.metrics.ranking import Ranking

COVERAGES = np.linspace(0.02, 1, 50)


def aurc(probs: ArrayLike, labels: ArrayLike) -> float:
    """The area under the error rate of the most confident rows, over their share of all rows
    (Geifman et al., 2019)."""
    return float(Ranking.of(probs, labels).areas.aurc[0])


def augrc(probs: ArrayLike, labels: ArrayLike) -> float:
    """The same with those rows' errors as a share of all rows (Traub et al., 2024)."""
    return float(Ranking.of(probs, labels).areas.augrc[0])


def failure_auroc(probs: ArrayLike, labels: ArrayLike) -> float:
    """The chance that a right row is more confident than a wrong one. A tie counts half.

    It is NaN if all rows are right, or none.
    """
    return float(Ranking.of(probs, labels).areas.auroc[0])


def risk_coverage(
    probs: ArrayLike | Ranking, labels: ArrayLike, coverages: ArrayLike = COVERAGES
) -> Array:
    """The curve under which `aurc` is the area."""
    (rows,), (wrong,) = Ranking.of(probs, labels).accepted()
    return np.interp(np.asarray(coverages), rows / rows[-1], wrong / rows)
