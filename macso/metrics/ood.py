"""How well confidence separates in-distribution inputs from out-of-distribution (OOD) inputs."""

import numpy as np
from numpy.typing import ArrayLike

from macso.metrics.ranking import Ranking, doubt


def ranking_of(probs: ArrayLike, ood_probs: ArrayLike) -> Ranking:
    """Rank both sets of rows together by confidence, with the OOD rows marked as bad."""
    familiar, unfamiliar = doubt(probs), doubt(ood_probs)
    doubts = np.concatenate([familiar, unfamiliar])
    return Ranking(doubts, np.arange(len(doubts)) >= len(familiar))


def ood_auroc(probs: ArrayLike, ood_probs: ArrayLike) -> float:
    """Return the probability that an in-distribution row is more confident than an OOD row.

    This is the area under the ROC curve for detecting OOD inputs by confidence. A tie counts half.

    Args:
        probs: the probabilities for in-distribution inputs, of shape (rows, classes).
        ood_probs: the probabilities for OOD inputs. The number of rows may differ.

    Returns:
        The area, from 0 to 1. Higher is better, and 0.5 is chance.

    Example:
        >>> from macso.metrics import ood_auroc
        >>> probs, ood_probs = [[0.9, 0.1], [0.7, 0.3]], [[0.8, 0.2], [0.6, 0.4]]
        >>> ood_auroc(probs, ood_probs)  # three of the four pairs are in the right order
        0.75
    """
    return float(ranking_of(probs, ood_probs).areas.auroc[0])


def fpr95(probs: ArrayLike, ood_probs: ArrayLike) -> float:
    """Return the share of in-distribution rows that are flagged when 95% of OOD rows are flagged.

    A row is flagged if its confidence is below a threshold. OOD rows are the positives, as in
    OpenOOD. Some papers swap the two sides, which gives another number.

    Args:
        probs: the probabilities for in-distribution inputs, of shape (rows, classes).
        ood_probs: the probabilities for OOD inputs. The number of rows may differ.

    Returns:
        The false positive rate, from 0 to 1. Lower is better.

    Example:
        >>> from macso.metrics import fpr95
        >>> probs, ood_probs = [[0.9, 0.1], [0.7, 0.3]], [[0.8, 0.2], [0.6, 0.4]]
        >>> fpr95(probs, ood_probs)  # to flag the OOD row at 0.8 also flags the row at 0.7
        0.5
    """
    return float(ranking_of(probs, ood_probs).areas.fpr95[0])
