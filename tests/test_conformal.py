"""`ConformalSets` against hand calculations, MAPIE, and the law of its coverage."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from mapie.classification import SplitConformalClassifier
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

from macso.conformal import ConformalSets
from macso.metrics import softmax

SCORES = ["lac", "aps", "raps"]


def draw(rng, rows, classes=5, sharpness=1.0):
    """Return probabilities and labels. With a ``sharpness`` of 1, they are calibrated."""
    logits = 2 * rng.normal(size=(rows, classes))
    return softmax(sharpness * logits), (logits + rng.gumbel(size=logits.shape)).argmax(1)


def covered(sets, probs, labels):
    return sets.predict(probs)[np.arange(len(labels)), labels]


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose inputs are its probabilities."""

    def fit(self, probs, labels):
        self.classes_ = np.arange(probs.shape[1])
        return self

    def predict_proba(self, probs):
        return probs

    def predict(self, probs):
        return probs.argmax(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("rows", "coverage"), [(19, 0.9), (50, 0.8), (99, 0.95), (2000, 0.9)])
def test_lac_sets_equal_those_of_mapie(rows, coverage):
    rng = np.random.default_rng(rows)
    (probs, labels), (new, _) = draw(rng, rows), draw(rng, 2000)
    theirs = SplitConformalClassifier(Given().fit(probs, labels), coverage, "lac", prefit=True)
    expected = theirs.conformalize(probs, labels).predict_set(new)[1][:, :, 0]
    np.testing.assert_array_equal(ConformalSets(coverage).fit(probs, labels).predict(new), expected)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        ("lac", [0.5, 0.7, 0.85, 0.95]),
        ("aps", [0.5, 0.8, 0.95, 1]),
        ("raps", [0.5, 0.9, 1.15, 1.3]),
    ],
)
def test_scores_match_a_hand_calculation(score, expected):
    order, sets = [2, 0, 3, 1], ConformalSets(score=score, penalty=0.1, free_ranks=1)
    probs = np.array([0.5, 0.3, 0.15, 0.05])
    np.testing.assert_allclose(sets.scores([probs[order]])[0], np.array(expected)[order])


@pytest.mark.parametrize(("rows", "coverage", "rank"), [(149, 1 - 0.18, 123), (99, 0.55, 55)])
def test_the_rank_is_exact_where_floats_make_it_too_high(rows, coverage, rank):
    first = np.linspace(0.99, 0.01, rows)
    probs, labels = np.column_stack([first, 1 - first]), np.zeros(rows, int)
    assert np.ceil((rows + 1) * coverage) == rank + 1
    for groups in (None, np.arange(rows)):
        assert (
            covered(ConformalSets(coverage).fit(probs, labels, groups), probs, labels).sum() == rank
        )


@pytest.mark.parametrize(("score", "seed"), [*((s, None) for s in SCORES), ("aps", 1), ("raps", 1)])
def test_coverage_follows_the_beta_law(score, seed):
    rng = np.random.default_rng(0)
    new, sets = draw(rng, 1500, 12), ConformalSets(0.8, score, seed=seed)
    found = [covered(sets.fit(*draw(rng, 29, 12)), *new).mean() for _ in range(150)]
    assert stats.kstest(found, stats.beta(24, 6).cdf).pvalue > 0.01  # the rank is 30 * 0.8


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("kind", ["tied", "saturated", "one-hot"])
def test_ties_and_saturation_keep_the_coverage(score, kind):
    rng = np.random.default_rng(1)
    probs, labels = draw(
        rng, 400 * 40, sharpness={"tied": 1, "saturated": 60, "one-hot": 1e6}[kind]
    )
    if kind == "tied":
        probs = (counts := np.ceil(probs * 3)) / counts.sum(1, keepdims=True)
    found = [
        covered(ConformalSets(0.8, score).fit(p[:19], y[:19]), p[19:], y[19:]).mean()
        for p, y in zip(np.split(probs, 400), np.split(labels, 400), strict=True)
    ]
    assert np.mean(found) > 0.8 - 3 * stats.sem(found)
    if kind == "saturated" and score == "lac":  # 1 - p would tie at 1, and give full sets
        assert np.mean(found) < 0.8 + 3 * stats.sem(found)


def test_aps_tells_apart_sums_that_round_to_one():
    sets = ConformalSets(0.5, "aps").fit([[1, 1e-20, 1e-30]], [0])
    assert sets.predict([[1, 1e-19, 1e-30], [1, 1e-21, 1e-30]]).sum(1).tolist() == [1, 0]


def test_too_few_rows_give_full_sets_and_a_warning():
    probs, labels = draw(np.random.default_rng(0), 9)
    assert not ConformalSets(0.9).fit(probs, labels).predict(probs).all()
    with pytest.warns(UserWarning, match="at least 9 rows"):
        assert ConformalSets(0.9, "raps").fit(probs[:8], labels[:8]).predict(probs).all()
    with pytest.warns(UserWarning, match="at least 9 groups"):
        assert ConformalSets(0.9).fit(probs, labels, list("aabcdefgh")).predict(probs).all()
    with pytest.warns(UserWarning, match="in every set: 1, 2, 3, 4$"):
        assert ConformalSets(by_class=True).fit(probs, [0] * 9).predict(probs)[:, 1:].all()


def test_sets_by_class_cover_a_rare_class():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(40_000, 2), loc=[3, 0])
    probs, labels = softmax(logits), (logits + rng.gumbel(size=logits.shape)).argmax(1)
    rare = probs[20_000:][labels[20_000:] == 1]
    overall, by_class = (
        ConformalSets(by_class=flag).fit(probs[:20_000], labels[:20_000]).predict(rare)[:, 1].mean()
        for flag in (False, True)
    )
    assert overall < 0.5 and by_class == pytest.approx(0.9, abs=0.025)


def test_groups_count_equally():
    # The rows of "a" weigh a third each. A weight of (3 + 1) * 0.5 is reached at 0.6.
    first = np.array([0.9, 0.8, 0.6, 0.7, 0.2])
    probs, groups = np.column_stack([first, 1 - first]), list("aaabc")
    assert ConformalSets(0.5).fit(probs, [0] * 5, groups).cutoffs == [0.6, 0.6]
    assert ConformalSets(0.5).fit(probs, [0] * 5).cutoffs == [0.7, 0.7]


def test_a_new_group_is_covered_although_large_groups_are_easy():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        ease = rng.random(20)
        groups = np.repeat(np.arange(20), 1 + (30 * ease**3).astype(int))
        first = 0.9 * ease[groups] + 0.1 * rng.random(len(groups))
        probs, labels = np.column_stack([first, 1 - first]), np.zeros(len(groups), int)
        old, kind = groups > 0, ConformalSets(0.8)
        found.append(
            [
                kind.fit(probs[old], labels[old], g).predict(probs[~old])[:, 0].mean()
                for g in (groups[old], None)
            ]
        )
    with_groups, without = np.mean(found, 0)
    assert with_groups == pytest.approx(0.8, abs=0.07) and without < 0.6


def test_tensors_give_the_sets_of_arrays():
    probs, labels = draw(np.random.default_rng(0), 50)
    tensors = torch.tensor(probs, requires_grad=True), torch.tensor(labels)
    expected = ConformalSets().fit(probs, labels).predict(probs)
    np.testing.assert_array_equal(ConformalSets().fit(*tensors).predict(tensors[0]), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ConformalSets(90), "such as 0.9"),
        (lambda: ConformalSets(float("nan")), "such as 0.9"),
        (lambda: ConformalSets(score="top"), "'top'"),
        (lambda: ConformalSets(penalty=-1), "penalty"),
        (lambda: ConformalSets().predict([[0.5, 0.5]]), "call fit"),
        (lambda: ConformalSets().fit([[2.0, -1.0]], [0]), "logits"),
        (lambda: ConformalSets().fit([[0.5, 0.5]], [2]), "out of range"),
        (lambda: ConformalSets().fit([[0.5, 0.5]], [0], [1, 2]), "groups have shape"),
        (lambda: ConformalSets().fit([[0.5, 0.5]], [0], [np.nan]), "row 0 is missing"),
        (lambda: ConformalSets().fit([[0.5, 0.5]] * 2, [0, 0], ["a", None]), "missing"),
        (lambda: ConformalSets(cutoffs=[0.1] * 3).predict([[0.5, 0.5]]), "fit saw 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_it_needs_no_torch():
    code = "import sys, macso.conformal; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
