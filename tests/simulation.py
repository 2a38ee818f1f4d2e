"""Made-up studies whose true differences are known, scored by the product's own code."""

import numpy as np

from macso import metrics
from macso.metrics import resampled
from macso.metrics.inputs import top_label
from macso.verdicts.statistics import paired

CLASSES = 4
NAMES = ("ece", "sce", "brier", "accuracy")


def scored(logits, labels):
    """By metric: the value, its values under the weightings, and the number of rows."""
    probs, weights = metrics.softmax(logits), resampled.weightings(len(labels))
    given = dict.fromkeys(NAMES, probs) | dict.fromkeys(
        ("ece", "accuracy"), top_label(probs, labels)
    )
    return {
        name: (
            getattr(metrics, name)(x, labels),
            getattr(resampled, name)(x, labels, weights),
            len(labels),
        )
        for name, x in given.items()
    }


def study(rng, sharpness, seeds, rows, by_row):
    """For each method's ``sharpness``, each seed's scores on one new test set.

    ``by_row`` is the size of what a method does to a row on every seed, which more seeds never
    average away.
    """
    truth = 2 * rng.normal(size=(rows, CLASSES))
    labels = (truth + rng.gumbel(size=truth.shape)).argmax(1)
    of_seeds = 0.3 * rng.normal(
        size=(seeds, *truth.shape)
    )  # shared by the methods: runs are paired
    methods = []
    for factor in sharpness:
        own = truth + by_row * rng.normal(size=truth.shape)
        noisy = own + of_seeds + 0.3 * rng.normal(size=of_seeds.shape)
        methods.append([scored(factor * rng.normal(1, 0.02) * z, labels) for z in noisy])
    return methods


def difference(first, second, name):
    pairs = [(a[name], b[name]) for a, b in zip(first, second, strict=True)]
    return paired(
        *(np.array([a[part] - b[part] for a, b in pairs]) for part in (0, 1)),
        rows=first[0][name][2],
    )


def slack(share, trials):
    """Sampling error: 2.5 standard errors of a share, since there are dozens of checks."""
    return 2.5 * np.sqrt(share * (1 - share) / trials)
