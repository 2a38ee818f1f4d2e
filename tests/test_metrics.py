"""Metrics and calibrators, against hand calculations, other libraries and real predictions."""

import json
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import binom, norm
from sklearn.metrics import brier_score_loss, log_loss
from torchmetrics.functional.classification import binary_calibration_error, calibration_error

from macso import metrics
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.metrics import METRICS
from macso.metrics import adaptive_ece, classwise_ece, ece, noise_floor, sce, smooth_ece, softmax
from macso.posthoc import (
    DirichletCalibration,
    StructuredMatrixScaling,
    StructuredVectorScaling,
    TemperatureScaling,
)
from macso.predictions.base import Predictions

EVERY = [resolve_name(metric.target) for metric in METRICS.values()]


def calibrated(rows, classes=5, seed=0):
    """Return random logits, and labels that are drawn from their softmax."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(rows, classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(1)


@pytest.mark.parametrize(
    ("metric", "probs", "labels", "bins", "expected"),
    [
        (ece, [[0.95, 0.05], [1.0, 0.0]], [0, 1], 10, 0.475),
        (ece, [[0.6, 0.4], [0.65, 0.35]], [0, 1], 10, (0.4 + 0.65) / 2),  # closed on the right
        (sce, [[1, 0], [1, 0]], [0, 1], 15, 0.5),
        (sce, [[0.5, 0.25, 0.25]], [0], 15, 1 / 3),  # classes that no label has still count
        (adaptive_ece, [[0.9, 0.1], [0.8, 0.2]], [0, 0], 15, 0.15),
        (adaptive_ece, [[0.9, 0.1]] * 30, [0] * 15 + [1] * 15, 15, 0.4),
        (adaptive_ece, [[c, 1 - c] for c in (0.6, 0.7, 0.8, 0.9)], [0, 0, 1, 0], 2, 0.35),
    ],
)
def test_hand_calculations(metric, probs, labels, bins, expected):
    assert metric(probs, labels, bins=bins) == pytest.approx(expected)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(1, 300), st.integers(2, 30), st.integers(1, 25), st.integers(0, 999))
def test_other_libraries_agree(rows, classes, bins, seed):
    logits, labels = calibrated(rows, classes, seed)
    probs = softmax(logits * 1.3)
    p, y = torch.tensor(probs), torch.tensor(labels)
    by_class = [
        binary_calibration_error(p[:, k].clone(), y == k, bins).item() for k in range(classes)
    ]
    top = calibration_error(p, y, "multiclass", bins, num_classes=classes).item()
    assert classwise_ece(p, y, bins) == pytest.approx(by_class, abs=1e-5)
    assert ece(p, y, bins) == pytest.approx(top, abs=1e-5)
    assert metrics.nll(p, y) == pytest.approx(log_loss(labels, probs, labels=range(classes)))
    brier = sum(brier_score_loss(labels == k, probs[:, k], pos_label=True) for k in range(classes))
    assert metrics.brier(p, y) == pytest.approx(brier)


@pytest.mark.parametrize("metric", EVERY)
def test_row_order_and_blocks_do_not_matter(metric, monkeypatch):
    logits, labels = calibrated(500)
    probs = softmax(logits.round())  # with ties
    whole = metric(probs, labels)
    monkeypatch.setattr(metrics.inputs, "BLOCK_VALUES", 35)
    assert metric(probs[::-1], labels[::-1]) == pytest.approx(whole, abs=1e-9)


@pytest.mark.parametrize("bins", [1, 3, 10, 15, 49])
def test_bins_are_exact_on_and_beside_their_edges(bins):
    edges = np.arange(bins + 1) / bins
    p = np.concatenate([edges, np.nextafter(edges, 2), np.nextafter(edges, 0)])
    assert np.array_equal(metrics.binned.bin_of(p, bins), np.searchsorted(edges[1:-1], p))


def test_smooth_ece_is_the_direct_sum():
    logits, labels = calibrated(300)
    probs = softmax(logits * 2)
    probs[:20] = np.eye(5)[0]  # confidences of exactly 1 have their full weight
    confidence, grid = probs.max(1), (np.arange(2000) + 0.5) / 2000
    residual = (probs.argmax(1) == labels) - confidence
    mirrors = [sign * confidence + shift for sign in (1, -1) for shift in (-2, 0, 2)]

    def error(width):
        return (
            np.abs(sum(norm.pdf(grid[:, None], c, width) for c in mirrors) @ residual).mean() / 300
        )

    assert smooth_ece(probs, labels) == pytest.approx(
        brentq(lambda w: error(w) - w, 0.01, 0.5), abs=2e-4
    )


def test_the_floor_of_a_constant_model_is_a_binomials_mean_deviation():
    hits = np.arange(101)
    expected = binom.pmf(hits, 100, 0.8) @ np.abs(hits / 100 - 0.8)
    floor = noise_floor([[0.8, 0.2]] * 100, draws=4000)
    assert (floor.ece, floor.sce) == pytest.approx((expected, expected), rel=0.04)


@pytest.mark.parametrize("metric", EVERY)
@pytest.mark.parametrize(
    ("probs", "labels", "cause"),
    [
        ([[0.5, 0.5], [np.nan, 0.5]], [0, 1], "row 1 .* NaN"),
        ([[2.0, -1.0]], [0], "negative"),
        ([[0.5, 0.3]], [0], "sums to 0.8"),
        ([[0.5, 0.5]], [2], "label 2 .* out of range"),
        ([[0.5, 0.5]], [0, 1], "1 rows"),
        ([], [], "empty"),
    ],
)
def test_bad_input_is_named(metric, probs, labels, cause):
    with pytest.raises(ValueError, match=cause):
        metric(probs, labels)


def test_rounded_rows_are_renormalised():
    assert metrics.nll([[0.33, 0.33, 0.33]], [0]) == pytest.approx(np.log(3))
    logits, labels = calibrated(200)
    half = torch.tensor(softmax(logits), requires_grad=True).bfloat16()
    assert metrics.nll(half, labels) == pytest.approx(
        metrics.nll(softmax(logits), labels), abs=1e-3
    )


@pytest.mark.parametrize("name", CALIBRATORS)
def test_a_calibrator_is_saved_and_loaded(name, tmp_path):
    rng, kind = np.random.default_rng(0), resolve_name(CALIBRATORS[name].target)
    logits = rng.normal(size=(300, 4))
    fitted = kind().fit(logits, (2 * logits + rng.gumbel(size=(300, 4))).argmax(1))
    fitted.save(path := tmp_path / "fitted.json")
    np.testing.assert_array_equal(
        kind.load(path).predict_proba(logits), fitted.predict_proba(logits)
    )
    other = DirichletCalibration if kind is TemperatureScaling else TemperatureScaling
    with pytest.raises(ValueError, match=f"holds a {kind.__name__}"):
        other.load(path)


@pytest.mark.parametrize("name", CALIBRATORS)
def test_a_stored_calibrator_undoes_overconfidence(name):
    logits, labels = calibrated(4000)
    fitted, _ = scores.fit([name], 3 * logits[:2000], labels[:2000])
    test = Predictions.of_logits(3 * logits[2000:], labels[2000:])
    probs = scores.calibrated(test, name, json.loads(json.dumps(fitted))).probs
    truth = metrics.nll(softmax(logits[2000:]), labels[2000:])
    assert metrics.nll(probs, labels[2000:]) == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize("name", CALIBRATORS)
def test_a_class_that_is_masked_by_the_lowest_float_counts_as_impossible(name):
    (logits, labels), kind = calibrated(600), resolve_name(CALIBRATORS[name].target)
    found = []
    for mask in (-np.inf, np.finfo(np.float32).min):
        logits[0, labels[0] - 1] = mask
        found.append(kind().fit(logits, labels).predict_proba(logits))
    np.testing.assert_allclose(*found)


def test_temperature_minimises_nll():
    logits, labels = calibrated(5000)
    found = TemperatureScaling().fit(5 * logits, labels).temperature
    search = minimize_scalar(lambda t: log_loss(labels, softmax(5 * logits / t)), bounds=(1, 20))
    assert found == pytest.approx(5, rel=0.05) and found == pytest.approx(search.x, rel=1e-4)


def test_temperature_warns_at_its_bound():
    logits, _ = calibrated(100)
    with pytest.warns(UserWarning, match="bound"):
        assert TemperatureScaling().fit(logits, logits.argmin(1)).temperature == 100


def test_dirichlet_undoes_what_a_temperature_cannot():
    logits, labels = calibrated(6000)
    bent = logits * 2 + [3, 0, 0, -2, 0]
    errors = [
        np.abs(
            kind().fit(bent[:3000], labels[:3000]).predict_proba(bent[3000:])
            - softmax(logits[3000:])
        ).mean()
        for kind in (DirichletCalibration, TemperatureScaling)
    ]
    assert errors[0] < 0.015 < 0.04 < errors[1]


@pytest.mark.parametrize("kind", [StructuredMatrixScaling, StructuredVectorScaling])
def test_structured_scaling_minimises_its_published_objective(kind):
    logits, labels = calibrated(400)
    bent = logits * 2 + [3, 0, 0, -2, 0]
    fitted, p = kind().fit(bent, labels), TemperatureScaling().fit(bent, labels).predict_proba(bent)
    x, weights = torch.tensor((400 * p + 1 / 5) / 401).log(), torch.tensor(fitted.weights)
    change = (weights - torch.eye(5) if weights.ndim == 2 else weights - 1).requires_grad_()
    matrix, bias = change if weights.ndim == 2 else change.diag(), torch.tensor(fitted.bias)
    found = x + x @ matrix.T + bias.requires_grad_()
    diagonal, others = matrix.diag().square().sum(), (matrix * (1 - torch.eye(5))).square().sum()
    penalty = 5 / 400 * (bias.square().sum() + diagonal) + 5 * 4 / 400 * others
    (torch.nn.functional.cross_entropy(found, torch.tensor(labels)) + penalty).backward()
    assert max(change.grad.abs().max(), bias.grad.abs().max()) < 1e-4 < 0.1 < bias.abs().max()
    np.testing.assert_allclose(fitted.predict_proba(bent), found.detach().softmax(1))


def test_sms_on_a_real_network(real_data):
    files = (real_data / f"predictions/cifar10-resnet50-{split}.npz" for split in ("val", "test"))
    val, test = map(np.load, files)
    fitted = StructuredMatrixScaling().fit(val["logits"], val["labels"])
    found = metrics.nll(fitted.predict_proba(test["logits"]), test["labels"])
    assert found == pytest.approx(0.1686, abs=0.001)


def test_a_temperature_stays_near_1_when_no_row_is_wrong():
    logits = 2 * np.eye(4)[np.arange(20) % 4]
    with pytest.warns(UserWarning, match="too few to fit"):
        found = TemperatureScaling().fit(logits, logits.argmax(1)).temperature
    search = minimize_scalar(
        lambda t: 20 * np.log1p(3 * np.exp(-2 / t)) + 4 * np.log(t) ** 2 / 2, bounds=(0.01, 5)
    )
    assert found == pytest.approx(search.x, rel=1e-4) and found > 0.3


@pytest.mark.parametrize("source", ["cifar10", "imdb"])
@pytest.mark.parametrize("rows", [20, 50, 200, 1000])
def test_calibrators_do_no_harm_on_small_validation_sets(real_data, source, rows):
    if source == "imdb":
        stored = np.load(real_data / "predictions/imdb-binary.npz")
        logits, labels = np.log(stored["probs"].astype(float)), stored["labels"]
        val, test = (logits[::2], labels[::2]), (logits[1::2], labels[1::2])
    else:
        files = (real_data / f"predictions/cifar10-resnet50-{s}.npz" for s in ("val", "test"))
        val, test = ((stored["logits"], stored["labels"]) for stored in map(np.load, files))
    rng, found = np.random.default_rng(rows), {name: [] for name in CALIBRATORS}
    for chosen in [np.arange(rows), *(rng.permutation(len(val[1]))[:rows] for _ in range(10))]:
        fitted, _ = scores.fit(CALIBRATORS, val[0][chosen], val[1][chosen])
        for name in CALIBRATORS:
            probs = scores.calibrated(Predictions.of_logits(*test), name, fitted).probs
            found[name].append(metrics.nll(probs, test[1]))
    for values in found.values():
        assert np.median(values) <= 1.15 * np.median(found["temperature"])
        assert values[0] <= 1.15 * found["temperature"][0]
        assert max(values) <= 3 * metrics.nll_from_logits(*test)


def test_the_floor_of_a_real_network(real_data):
    floor = noise_floor(
        softmax(np.load(real_data / "predictions/cifar10-resnet50-test.npz")["logits"])
    )
    assert (floor.ece, floor.ece_sd) == pytest.approx((0.0038, 0.0010), abs=2e-4)
    assert (floor.sce, floor.sce_sd) == pytest.approx((0.00214, 0.00015), abs=3e-5)
