"""How well confidence tells familiar inputs from out-of-distribution (OOD) ones."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.ranking import Ranking, doubt


def ranking_of(probs: ArrayLike, ood_probs: ArrayLike) -> Ranking:
    familiar, unfamiliar = doubt(probs), doubt(ood_probs)
    doubts = np.concatenate([familiar, unfamiliar])
    return Ranking(doubts, np.arange(len(doubts)) >= len(familiar))


def ood_auroc(probs: ArrayLike, ood_probs: ArrayLike) -> float:
    """The chance that a familiar row is more confident than an OOD one. A tie counts half."""
    return float(ranking_of(probs, ood_probs).areas.auroc[0])


def fpr95(probs: ArrayLike, ood_probs: ArrayLike) -> float:
    """The share of familiar rows that are flagged where 95% of the OOD rows are, as in OpenOOD.

    Some papers swap the two sides, which gives another number.
    """
    return float(ranking_of(probs, ood_probs).areas.fpr95[0])
