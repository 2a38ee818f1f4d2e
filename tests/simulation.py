"""Simulates studies for test_statistics.py, and computes their true differences.

`study` scores simulated predictions with macso's code. `true_differences` simulates many more
predictions, and scores them with textbook formulas that share no code with macso.
"""

import numpy as np
from scipy.special import softmax

from macso import metrics
from macso.metrics import resampled
from macso.verdicts.statistics import paired

CLASSES, BINS = 4, 15
NAMES = ("ece", "sce", "brier", "accuracy")


def predictions(rng, sharpness, seeds, rows, by_row):
    """Return the labels of a new test set, and probabilities by method, seed, row and class.

    Each method multiplies its logits by its ``sharpness``. ``by_row`` is the size of the error
    that a method makes on a row with every seed, which more seeds never average away.
    """
    truth = 2 * rng.normal(size=(rows, CLASSES))
    labels = (truth + rng.gumbel(size=truth.shape)).argmax(1)
    # The methods share this noise, because runs with the same seed are paired.
    seed_noise = 0.3 * rng.normal(size=(seeds, *truth.shape))
    methods = []
    for factor in sharpness:
        own = truth + by_row * rng.normal(size=truth.shape)
        noisy = own + seed_noise + 0.3 * rng.normal(size=seed_noise.shape)
        methods.append([softmax(factor * rng.normal(1, 0.02) * z, axis=1) for z in noisy])
    return labels, methods


def scored(probs, labels):
    """Return, by metric, a run's score followed by its scores under the bootstrap weightings."""
    weights, scores = resampled.weightings(len(labels)), {}
    for name in NAMES:
        score = getattr(metrics, name)(probs, labels)
        scores[name] = np.append(score, getattr(resampled, name)(probs, labels, weights))
    return scores


def study(rng, sharpness, seeds, rows, by_row):
    """Return the scores of each method and seed on one new test set."""
    labels, methods = predictions(rng, sharpness, seeds, rows, by_row)
    return [[scored(probs, labels) for probs in method] for method in methods]


def difference(first, second, name, rows):
    """Return macso's paired difference between two methods of a `study` in one metric."""
    gaps = np.array([a[name] - b[name] for a, b in zip(first, second, strict=True)])
    return paired(gaps[:, 0], gaps[:, 1:], rows)


def textbook_scores(probs, labels):
    """Return the metrics in the order of NAMES, without any of macso's code."""

    def binned_error(p, happened):
        sums = np.bincount(np.ceil(p * BINS).astype(int), weights=happened - p)
        return np.abs(sums).sum() / len(p)

    one_hot, right = np.eye(CLASSES)[labels], probs.argmax(1) == labels
    ece = binned_error(probs.max(1), right)
    sce = np.mean([binned_error(probs[:, k], one_hot[:, k]) for k in range(CLASSES)])
    return np.array([ece, sce, np.square(probs - one_hot).sum(1).mean(), right.mean()])


def true_differences(sharpness, rows, by_row, test_sets):
    """Return, by metric, the mean difference between two methods over many new test sets."""
    rng, gaps = np.random.default_rng(12345), []
    for _ in range(test_sets):
        labels, ([first], [second]) = predictions(rng, sharpness, 1, rows, by_row)
        gaps.append(textbook_scores(first, labels) - textbook_scores(second, labels))
    return dict(zip(NAMES, np.mean(gaps, axis=0), strict=True))


def slack(share, trials):
    """Return 2.5 standard errors of a share. It is that wide since there are dozens of checks."""
    return 2.5 * np.sqrt(share * (1 - share) / trials)
