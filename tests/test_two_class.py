"""The metrics of two classes, their intervals and curves, and the sentences about them."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics as sklearn
from statsmodels.stats.proportion import proportion_confint
from studies import output_of

from macso import metrics
from macso.evaluation.assessment import Assessment, Estimate
from macso.evaluation.subgroups import score_subgroups
from macso.evaluation.two_class import assess, event_index
from macso.predictions.base import Predictions
from macso.report.conclusions import conclusions
from macso.report.figures.risks import risk_figure
from macso.report.tables.formats import write_sheet
from macso.report.tables.risks import RISK_UNITS, overall_sheet, subgroups_sheet
from macso.report.tables.two_class import over_seeds
from macso.system import typed_json
from macso.system.errors import UserError

P = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
Y = np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 1])
ON_THE_VECTOR = {
    metrics.auroc: 0.84,
    metrics.average_precision: (1 + 1 + 1 + 4 / 5 + 5 / 8) / 5,
    metrics.observed_to_expected: 1.098901,
    metrics.calibration_intercept: 0.26478,
    metrics.calibration_slope: 1.11759,
}


def of_risks(risks, labels, groups=None):
    risks = np.asarray(risks, float)
    return Predictions(np.column_stack([1 - risks, risks]), np.asarray(labels), groups=groups)


def drawn(rows, seed=0, centre=-4.0, shift=0.0, scale=1.0, copies=1):
    """Return predictions whose logits are ``shift + scale * L``, where L is the true logit."""
    rng = np.random.default_rng(seed)
    true = rng.normal(centre, 1.2, rows)
    labels = (rng.random(rows) < expit(true)).astype(int).repeat(copies)
    logits = np.column_stack([0 * true, shift + scale * true]).repeat(copies, axis=0)
    groups = np.arange(rows).repeat(copies) if copies > 1 else None
    return Predictions.of_logits(logits, labels, groups)


@pytest.mark.parametrize("metric", ON_THE_VECTOR)
def test_a_metric_has_its_known_value_in_each_form_of_input(metric):
    for probs in (P, P.tolist(), P[:, None], np.column_stack([1 - P, P]).astype(np.float32)):
        assert metric(probs, Y) == pytest.approx(ON_THE_VECTOR[metric], abs=1e-5)


def test_net_benefit_treats_a_risk_that_equals_the_threshold():
    assert [metrics.net_benefit(P, Y, t) for t in (0, 0.25, 0.5)] == pytest.approx([0.5, 0.3, 0.3])
    found = assess(of_risks(P, Y), 1)
    places = [found.decision.x.index(threshold) for threshold in (0.25, 0.5)]
    assert [found.decision.y[place] for place in places] == pytest.approx([0.3, 0.3])
    assert [found.treat_all[place] for place in places] == pytest.approx([1 / 3, 0], abs=1e-5)
    with pytest.raises(ValueError, match="below 1, not 20"):
        metrics.net_benefit(P, Y, 20)


@pytest.mark.parametrize("decimals", [1, 2, 12])
def test_the_rankings_match_scikit_learn_with_and_without_ties(decimals):
    found = drawn(500, centre=-1)
    risks, labels = found.probs[:, 1].round(decimals), found.labels
    expected = sklearn.roc_auc_score(labels, risks), sklearn.average_precision_score(labels, risks)
    assessed = assess(of_risks(risks, labels), 1)
    assert (metrics.auroc(risks, labels), assessed.auroc.value) == pytest.approx([expected[0]] * 2)
    assert metrics.average_precision(risks, labels) == pytest.approx(expected[1])
    assert assessed.average_precision.value == pytest.approx(expected[1])


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (2.4, 1), (1, 4), (-1, -0.1)])
def test_the_intercept_and_slope_match_statsmodels(shift, scale):
    found = drawn(1500, centre=-2, shift=shift, scale=scale)
    logits, labels, family = found.logits[:, 1], found.labels, sm.families.Binomial()
    held = sm.GLM(labels, np.ones(len(labels)), family, offset=logits).fit(method="newton")
    free = sm.GLM(labels, sm.add_constant(logits), family)
    assert metrics.calibration_intercept(found.probs, labels) == pytest.approx(held.params[0])
    assert metrics.calibration_slope(found.probs, labels) == pytest.approx(free.fit().params[1])
    slope, error = assess(found, 1).slope, max(free.fit().bse[1], free.fit(cov_type="HC0").bse[1])
    assert slope.high - slope.value == pytest.approx(1.96 * error, rel=1e-3)


def test_the_observed_share_has_wilsons_interval():
    found = assess(drawn(300), 1)
    expected = proportion_confint(found.events, 300, method="wilson")
    assert (found.observed.low, found.observed.high) == pytest.approx(expected, rel=5e-3)


def test_logits_are_used_where_the_risks_round_to_0_and_1():
    plain, extreme = assess(drawn(400, centre=0), 1), assess(drawn(400, centre=0, scale=1000), 1)
    assert extreme.slope.value == pytest.approx(plain.slope.value / 1000)
    assert extreme.auroc == plain.auroc and not extreme.notes


def test_a_risk_of_0_or_1_counts_as_rounded():
    risks, labels = [0, *P, 1], [1, *Y, 1]
    expected = sm.Logit(labels, sm.add_constant(logit([0.005, *P, 0.995]))).fit(disp=0).params[1]
    assert metrics.calibration_slope(risks, labels) == pytest.approx(expected, abs=1e-3)
    found = assess(of_risks(risks, labels), 1)
    assert found.intercept and found.calibration and "exactly 0 or 1" in found.notes[0]


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_gives_no_number(label):
    labels = [label] * len(P)
    for metric in (*ON_THE_VECTOR, lambda *given: metrics.net_benefit(*given, 0.2)):
        with pytest.warns(UserWarning, match="undefined, because (no|every) row is an event"):
            assert np.isnan(metric(P, labels))
    found = assess(of_risks(P, labels), 1)
    assert [name for name in RISK_UNITS if getattr(found, name)] == ["observed", "mean_risk"]
    assert not found.calibration and not found.decision
    assert "cannot be judged" in conclusions(found)[1]


@pytest.mark.parametrize("risks", [[0.1, 0.2, 0.7, 0.8], [0.1, 0.5, 0.5, 0.8], [1, 0.9, 0.1, 0]])
def test_separated_classes_give_no_intercept_or_slope(risks):
    labels = [0, 0, 1, 1]
    for metric in (metrics.calibration_intercept, metrics.calibration_slope):
        with pytest.warns(UserWarning, match="separate the two classes"):
            assert np.isnan(metric(risks, labels))
    found = assess(of_risks(risks, labels), 1)
    assert not (found.intercept or found.slope or found.calibration)
    assert "separate the two classes" in found.notes[0]
    assert found.auroc.high - found.auroc.low > 0.5  # four rows prove little


def test_a_constant_guess_has_an_intercept_but_no_slope():
    with pytest.warns(UserWarning, match="the same risk"):
        assert np.isnan(metrics.calibration_slope([0.2] * 10, Y))
    found = assess(of_risks([0.2] * 10, Y), 1)
    assert found.intercept.value == pytest.approx(np.log(4)) and not found.slope
    assert (found.auroc.value, found.average_precision.value) == (0.5, 0.5)
    assert (found.calibration.x, found.calibration.y) == ([0.2], [0.5])
    names = [text.get_text() for text in risk_figure({"guess": found}).legends[0].texts]
    assert names == ["guess", "treat all", "treat none"]


def test_a_nearly_perfect_model_has_an_nll_whose_limit_allows_for_a_few_errors():
    labels = np.arange(1000) % 2
    found = assess(Predictions.of_logits(np.outer(2 * labels - 1, [0, 12]), labels), 1)
    assert 12 / 1000 < found.nll.high < 1  # one error would cost 12


@pytest.mark.parametrize(
    ("probs", "message"),
    [
        ([0.5, 1.5], "row 1 is 1.5"),
        ([np.nan, 0.5], "row 0 is nan"),
        ([[0.2, 0.3, 0.5]] * 2, "for two classes, but there are 3"),
        ([[2.0, -1.0], [0.0, 1.0]], "are they logits"),
        ([0.5], "1 rows, but the labels"),
        ([], "empty"),
    ],
)
def test_bad_input_is_refused(probs, message):
    with pytest.raises(ValueError, match=message):
        metrics.auroc(probs, [0, 1])


@pytest.mark.parametrize(
    ("classes", "counts", "positive", "expected"),
    [
        (["died", "lived"], [3, 97], None, 0),
        (["a", "b"], [5, 5], None, 1),
        (["died", "lived"], [3, 97], " LIVED", 1),
        (["Yes", "No"], [9, 1], "true", 0),
        (["no", "yes"], [9, 1], "false", 0),
        (["False", "True"], [1, 9], "1", 1),
        (["0", "1"], [1, 9], "1.0", 1),
    ],
)
def test_the_event_is_the_named_or_the_rarer_class(classes, counts, positive, expected):
    assert event_index(classes, counts, positive) == expected


def test_an_unknown_event_is_refused():
    with pytest.raises(UserError, match="unknown class 'dead'. Choose from: no, yes"):
        event_index(["no", "yes"], [1, 2], "dead")
    with pytest.raises(UserError, match="there are 3 classes"):
        event_index(["a", "b", "c"], [1, 2, 3], "a")


def test_either_class_can_be_the_event():
    found = drawn(500, centre=-1, shift=0.5)
    swapped = Predictions.of_logits(found.logits[:, ::-1], 1 - found.labels)
    assert replace(assess(swapped, 0), event=1, event_name="1") == assess(found, 1)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_intervals_hold_their_level_with_ten_events(copies):
    """Copies of a row add no information, so intervals that ignored them would cover about 70%."""
    truth, covered = assess(drawn(200_000, 999, shift=1), 1), []
    for seed in range(150):
        found = assess(drawn(300, seed, shift=1, copies=copies), 1)
        hits = [not getattr(found, x).excludes(getattr(truth, x).value) for x in RISK_UNITS]
        observed = expit(logit(found.calibration.x) - 1)
        for curve, true in ((found.calibration, observed), (found.decision, truth.decision.y)):
            hits.append(np.mean(np.less_equal(curve.low, true) & np.less_equal(true, curve.high)))
        covered.append(hits)
    shares = np.mean(covered, axis=0)
    assert shares.min() > 0.88 and 0.93 < shares.mean() < 0.985


def test_the_curve_follows_a_bend_among_low_risks():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.005, 0.08, 200_000)
    found = assess(of_risks(risks, rng.random(len(risks)) < 0.01 + 12 * risks**2), 1)
    x = np.array(found.calibration.x)
    assert found.calibration.y == pytest.approx(0.01 + 12 * x**2, rel=0.12)
    assert found.spread.edges[-1] == 0.1 and sum(found.spread.events) == found.events
    assert risk_figure({"model": found}).axes[0].get_xlim()[1] < 10


def test_each_subgroup_is_scored_by_itself(tmp_path):
    found = drawn(600, centre=-1)
    sites = np.where(np.arange(600) % 2, "site 10", "site 2")
    sites[np.flatnonzero(found.labels == 0)[:5]] = "=empty"
    assessed = assess(found, 1, {"site": sites})
    by_site, rows = assessed.subgroups["site"], sites == "site 2"
    assert list(by_site) == ["=empty", "site 2", "site 10"]
    expected = sklearn.roc_auc_score(found.labels[rows], found.probs[rows, 1])
    assert (by_site["site 2"].rows, by_site["site 2"].auroc.value) == (
        rows.sum(),
        pytest.approx(expected),
    )
    sheet = subgroups_sheet(assessed)
    assert sheet.rows[0][5:] == [""] * 7 and "=empty: The risks cannot be judged" in sheet.caption
    typed_json.save(tmp_path / "stored.json", assessed)
    assert typed_json.load(tmp_path / "stored.json", Assessment) == assessed


def test_a_subgroup_that_is_one_group_says_so():
    found = drawn(400, centre=-1)
    sites = np.arange(400) // 100
    first = assess(replace(found, groups=sites), 1, {"site": sites}).subgroups["site"]["0"]
    alone = assess(Predictions.of_logits(found.logits[:100], found.labels[:100]), 1)
    assert first.slope == alone.slope and "one group" in first.notes[0]


def test_subgroups_of_three_classes_have_intervals_that_can_reach_a_perfect_ece():
    rng, covered = np.random.default_rng(0), []
    for _ in range(30):
        logits = 2 * rng.normal(size=(405, 3))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
        logits[200:] *= 4
        found = Predictions.of_logits(logits, labels)
        scores = score_subgroups(found, {"part": np.arange(405) // 200}, 15)["part"]
        covered.append(scores["0"].ece.low == 0 and scores["1"].ece.low > scores["1"].ece_floor)
    assert np.mean(covered) >= 0.9
    probs, labels = found.probs[:200], labels[:200]
    assert scores["0"].nll.value == pytest.approx(sklearn.log_loss(labels, probs))
    assert scores["0"].accuracy.value == sklearn.accuracy_score(labels, probs.argmax(1))
    assert scores["0"].brier.value == pytest.approx(sklearn.brier_score_loss(labels, probs))
    assert not scores["2"].accuracy and "fewer than 10 rows" in scores["2"].notes[0]


def test_seeds_widen_the_interval_of_their_mean():
    seeds = [Estimate(value, value - 0.1, value + 0.1) for value in (0.4, 0.5, 0.6)]
    reach = np.hypot(0.1, 4.3027 * 0.1 / np.sqrt(3))  # Student's t for two degrees of freedom
    expected = {"value": 0.5, "low": 0.5 - reach, "high": 0.5 + reach}
    assert vars(over_seeds(seeds)) == pytest.approx(expected, abs=1e-4)
    assert vars(over_seeds(seeds[:2])) == pytest.approx({"value": 0.45, "low": 0.35, "high": 0.55})


def test_the_conclusions_name_a_wrong_mean_risk():
    said = " ".join(conclusions(assess(of_risks([0.22] * 1000, np.arange(1000) < 33), 1)))
    assert "mean risk of 22.0% where 3.3% is observed, so its risks are too high" in said
    assert "not shown to rank" in said and "With only 33 events" in said


def test_the_conclusions_name_extreme_risks_and_a_wronged_subgroup():
    found = drawn(8000, centre=-1)
    assert "right on average" in conclusions(assess(found, 1))[1]
    assert "too extreme" in conclusions(assess(drawn(8000, centre=-1, scale=2), 1))[2]
    sexes = np.where(np.arange(8000) < 2000, "f", "m")
    lowered = Predictions.of_logits(found.logits - np.outer(sexes == "f", [0, 1]), found.labels)
    said = conclusions(assess(lowered, 1, {"sex": sexes}))[-1]
    assert "too low for sex = f" in said and "sex = m" not in said


def test_a_csv_table_has_columns_for_the_limits(tmp_path):
    write_sheet(overall_sheet({"model": assess(of_risks(P, Y), 1)}), tmp_path / "scores")
    lines = (tmp_path / "scores.csv").read_text().splitlines()
    assert lines[:2] == ["Score,model,model low,model high", "Rows,10,,"]
    assert lines[3].startswith("Observed (%),50,2")


def test_assessing_loads_no_slow_library():
    modules = "macso.evaluation.two_class, macso.report.conclusions, macso.report.tables.risks"
    code = f"import sys, {modules}; print({{'pandas', 'matplotlib', 'scipy'}} & set(sys.modules))"
    assert output_of([sys.executable, "-c", code]).strip() == "set()"
