"""The calibrator that cross-validation inside the validation rows prefers."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from macso.evaluation import calibrator_choice, scores
from macso.evaluation.calibrator_choice import preferred_calibrator
from macso.posthoc import BiasCorrectedTemperatureScaling
from macso.predictions.base import Predictions

USUAL = ("temperature", "sms")


def risks(rows, shift=0.0, scale=1.0, base=-4.0, seed=0):
    """Return predictions whose logit is the true one, times ``scale``, plus ``shift``."""
    rng = np.random.default_rng(seed)
    true = base + 1.2 * rng.normal(size=rows)
    labels = (rng.random(rows) < expit(true)).astype(int)
    return Predictions.of_logits(np.column_stack([0 * true, scale * true + shift]), labels)


@pytest.mark.parametrize("rows", [300, 1000, 10_000])
def test_a_wrong_base_rate_is_mended(rows):
    val = risks(rows, shift=2.4)
    assert val.probs[:, 1].mean() > 4 * val.labels.mean()
    name = preferred_calibrator(val, USUAL).name
    fitted, _ = scores.fit([name], val.logits, val.labels)
    mended = scores.calibrated(val, name, fitted).probs[:, 1].mean()
    assert mended == pytest.approx(val.labels.mean(), rel=0.1)


def test_with_two_classes_bcts_is_logistic_regression_on_the_logit():
    val = risks(5000, shift=1.5, scale=2.5, base=-1.0)
    platt = LogisticRegression(C=1e9).fit(val.logits[:, 1:], val.labels)
    found = BiasCorrectedTemperatureScaling().fit(val.logits, val.labels).predict_proba(val.logits)
    np.testing.assert_allclose(found, platt.predict_proba(val.logits[:, 1:]), atol=2e-3)


def test_noise_seldom_moves_the_choice_and_one_wild_row_does_little_harm():
    sets = [risks(300, scale=2, base=0, seed=seed) for seed in range(20)]
    names = [preferred_calibrator(val, USUAL).name for val in sets]
    assert names.count("bcts") >= 18 and "none" not in names
    fitted = BiasCorrectedTemperatureScaling().fit(sets[0].logits, sets[0].labels)
    assert fitted.predict_proba([[0, -90]])[0, 1] == pytest.approx(1 / (4 * 300) / 2)


def test_a_calibrator_that_is_clearly_better_is_chosen():
    """Class 2 is confused with class 0, which only a matrix can mend."""
    rng = np.random.default_rng(0)
    true = 2 * rng.normal(size=(3000, 3))
    labels = (true + rng.gumbel(size=true.shape)).argmax(1)
    mixed = Predictions.of_logits(true @ [[1, 0, 0.8], [0, 1, 0], [0, 0, 1]], labels)
    assert preferred_calibrator(mixed, ("temperature", "svs", "sms")).name == "sms"
    shifted = Predictions.of_logits(true + np.array([2, 0, 0]), labels)
    assert preferred_calibrator(shifted, ("temperature",)).name == "bcts"


def test_the_nll_of_no_calibrator_is_that_of_the_rows():
    val = risks(500, base=0)
    choice = preferred_calibrator(val, USUAL)
    assert set(choice.nlls) == {*USUAL, "bcts", "none"}
    assert choice.nlls["none"] == pytest.approx(-np.log(val.probs[range(500), val.labels]).mean())


def test_folds_keep_groups_whole_and_share_out_the_events():
    groups = np.repeat(np.arange(100), 3)
    labels = (np.arange(300) % 30 == 1).astype(int)
    folds = calibrator_choice._folds(labels, groups)
    assert (folds.reshape(100, 3) == folds[::3, None]).all()
    assert np.bincount(folds, labels).tolist() == [2] * 5


@pytest.mark.parametrize("labels", [[0], [0, 1, 1], [0] * 60, [1] + [0] * 59])
@pytest.mark.parametrize("groups", [None, 1, 2])
def test_tiny_sets_and_single_classes_give_a_choice(labels, groups):
    logits = np.random.default_rng(0).normal(size=(len(labels), 2))
    val = Predictions.of_logits(logits, labels, groups and np.arange(len(labels)) % groups)
    choice = preferred_calibrator(val, USUAL)
    assert np.isfinite(list(choice.nlls.values())).all()
    assert choice.name in choice.nlls or choice.name in USUAL
