"""Failure detection and OOD detection, against hand calculations and scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve
from test_metrics import calibrated

from macso import metrics
from macso.evaluation import scores
from macso.metrics import augrc, aurc, failure_auroc, fpr95, ood_auroc, softmax
from macso.metrics.inputs import TopLabel
from macso.metrics.resampled import weightings
from macso.predictions.base import Predictions


@pytest.mark.parametrize(
    ("confidence", "wrong", "expected"),
    [
        ([0.9, 0.8, 0.7, 0.6, 0.5], [0, 0, 1, 0, 1], (0.156667, 0.12, 5 / 6)),
        ([0.9, 0.9, 0.7, 0.7, 0.5], [0, 1, 0, 0, 1], (0.415, 0.18, 7 / 12)),
        ([0.9, 0.8], [0, 0], (0, 0, np.nan)),
        ([0.9, 0.8], [1, 1], (1, 0.5, np.nan)),
    ],
)
def test_hand_calculations(confidence, wrong, expected):
    top = TopLabel(np.array(confidence), np.equal(wrong, 0))
    for given in (top, [[c, (1 - c) / 3, 2 * (1 - c) / 3] for c in confidence]):
        found = [metric(given, wrong) for metric in (aurc, augrc, failure_auroc)]
        assert found == pytest.approx(expected, abs=1e-6, nan_ok=True)


def tied(rows, scale=1.0, seed=0):
    """Return probabilities in sixteenths, so that many are equal, and their labels."""
    logits, labels = calibrated(rows, 3, seed)
    rng = np.random.default_rng(seed)
    return np.array([rng.multinomial(16, p) for p in softmax(scale * logits)]) / 16, labels


def slow_areas(confidence, wrong):
    kept = [confidence >= threshold for threshold in np.unique(confidence)[::-1]]
    coverage, risk = [0] + [k.mean() for k in kept], [wrong[k].mean() for k in kept]
    generalised = [0] + [(wrong & k).mean() for k in kept]
    return np.trapezoid([risk[0], *risk], coverage), np.trapezoid(generalised, coverage)


@pytest.mark.parametrize("ties", [True, False])
def test_scikit_learn_and_a_slow_curve_agree(ties):
    logits, labels = calibrated(400, 3)
    probs, ood = (
        (tied(400)[0], tied(300, 0.5, 1)[0])
        if ties
        else (softmax(logits), softmax(logits[:300] / 2))
    )
    confidence, wrong = probs.max(1), probs.argmax(1) != labels
    assert (aurc(probs, labels), augrc(probs, labels)) == pytest.approx(
        slow_areas(confidence, wrong)
    )
    assert failure_auroc(probs, labels) == pytest.approx(roc_auc_score(~wrong, confidence))
    is_ood, doubt = np.arange(700) >= 400, -np.concatenate([confidence, ood.max(1)])
    false, true, _ = roc_curve(is_ood, doubt, drop_intermediate=False)
    assert ood_auroc(probs, ood) == pytest.approx(roc_auc_score(is_ood, doubt))
    assert fpr95(probs, ood) == pytest.approx(false[np.argmax(true >= 0.95)])


def test_confidences_that_round_to_1_keep_their_order():
    probs = softmax([[90.0, 0], [70, 0], [50, 0]])
    assert probs.max(1).tolist() == [1, 1, 1] and failure_auroc(probs, [0, 0, 1]) == 1


@pytest.mark.parametrize("ties", [True, False])
def test_a_weighting_gives_the_scores_of_its_drawn_rows(ties, monkeypatch):
    monkeypatch.setattr(metrics.ranking, "VALUES_AT_A_TIME", 3000)
    logits, labels = calibrated(120, 3)
    probs, ood = (
        (tied(120)[0], tied(80, 0.5)[0]) if ties else (softmax(logits), softmax(logits[:80] / 2))
    )
    test = Predictions(probs, labels)
    (row,) = scores.score_split("test", test, {}, 15, rare=[2])
    found = row.resampled | scores.score_ood(test, Predictions(ood, labels[:80]), {})[0].resampled
    for column in range(0, 100, 9):
        rows = np.repeat(np.arange(120), weightings(120)[:, column])
        others = np.repeat(np.arange(80), weightings(80)[:, 99 - column])
        rare, frequent = rows[labels[rows] == 2], rows[labels[rows] != 2]
        expected = {f.__name__: f(probs[rows], labels[rows]) for f in (aurc, augrc, failure_auroc)}
        expected |= {f.__name__: f(probs[rows], ood[others]) for f in (ood_auroc, fpr95)}
        expected["rare_accuracy"] = metrics.accuracy(probs[rare], labels[rare])
        expected["frequent_ece"] = metrics.ece(probs[frequent], labels[frequent])
        assert {name: found[name][column] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_risk_at_each_coverage():
    top = TopLabel(np.array([0.9, 0.8, 0.7, 0.6]), np.array([True, True, False, True]))
    assert metrics.risk_coverage(top, (), [0.1, 0.5, 0.75, 1]) == pytest.approx([0, 0, 1 / 3, 0.25])
