"""Notices if the classes of new data have other shares than a model expects."""

import numpy as np

from macso.evaluation.intervals import Sample
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions

ODDS_RATIO = 1.25  # a smaller change is not worth a correction
WIDENING = 1.5  # of a 95% interval, to about three standard errors


def shifted_classes(test: Predictions, expected: Array) -> dict[int, float]:
    """Return the observed share of each class that differs clearly from its expected share.

    A class that is absent or alone is left out, since its share could be no base rate.
    """
    rows, found = len(test.labels), {}
    observed = np.bincount(test.labels, minlength=len(expected)) / rows
    for index, (share, usual) in enumerate(zip(observed, expected, strict=True)):
        if not (0 < share < 1 and 0 < usual < 1):
            continue
        ratio = share / (1 - share) / (usual / (1 - usual))
        if max(ratio, 1 / ratio) > ODDS_RATIO:
            marked = test.labels == index
            modelled = usual * (1 - usual) / rows
            reach = Sample(test.groups, marked).reach((marked - share) / rows, modelled)
            if abs(share - usual) > WIDENING * reach:
                found[index] = float(share)
    return found
