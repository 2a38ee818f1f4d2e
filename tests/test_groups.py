"""Tests the intervals when test rows come in groups, such as the visits of one patient."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_compare import compared
from test_tables import patients

from macso.evaluation import scores
from macso.evaluation.metrics import METRICS
from macso.metrics import resampled
from macso.predictions.base import Predictions
from macso.system.errors import UserError
from macso.verdicts.statistics import paired

ROWS, SEEDS = 1000, 5


def two_equal_methods(rng, size):
    """Return the groups, the labels, and each method's logits by seed.

    The rows of a group share half of the variance of their true logits, of their label noise, and
    of each method's error.
    """
    groups = np.arange(ROWS) // size

    def correlated():
        shared = rng.normal(size=(groups.max() + 1, 2))[groups]
        return (shared + rng.normal(size=(ROWS, 2))) / 2**0.5

    truth = 1.5 * correlated()
    labels = (truth + 1.2 * correlated()).argmax(1)
    own = [truth + 0.7 * correlated() for _ in range(2)]
    return groups, labels, [[z + 0.1 * rng.normal(size=z.shape) for _ in range(SEEDS)] for z in own]


def interval(methods, labels, groups):
    """Return the interval of the difference in the Brier score, as a study computes it."""
    first, second = ([Predictions.of_logits(z, labels, groups) for z in m] for m in methods)
    weights = np.column_stack([np.ones(ROWS, np.uint8), first[0].weights])
    gaps = np.array(
        [
            resampled.brier(a.probs, labels, weights) - resampled.brier(b.probs, labels, weights)
            for a, b in zip(first, second, strict=True)
        ]
    )
    count = None if groups is None else resampled.effective_groups(groups)
    return paired(gaps[:, 0], gaps[:, 1:], ROWS, count).interval


@pytest.mark.parametrize("size", [1, 5, 10])
@pytest.mark.heavy
def test_intervals_hold_the_truth_with_correlated_rows(size):
    """The methods are equal, so the true difference is 0."""
    rng, trials, held = np.random.default_rng(size), 600, {"groups": [], "rows": []}
    for _ in range(trials):
        groups, labels, methods = two_equal_methods(rng, size)
        for drawn, given in {"groups": groups, "rows": None}.items():
            low, high = interval(methods, labels, given)
            held[drawn].append(low <= 0 <= high)
    by_groups, by_rows = map(np.mean, held.values())
    print(f"{size} rows a group: {by_groups:.1%} held, and {by_rows:.1%} if rows are drawn")
    assert 0.92 <= by_groups <= 0.98
    assert size < 10 or by_rows < 0.92


def test_every_metric_is_resampled_on_the_rows_of_the_drawn_groups():
    rng = np.random.default_rng(0)
    groups, logits = rng.integers(60, size=900), 2 * rng.normal(size=(900, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    found = scores.resample(test := Predictions.of_logits(1.6 * logits, labels, groups), 15)
    assert all(np.ptp(test.weights[groups == group], axis=0).max() == 0 for group in set(groups))
    draws = [np.repeat(np.arange(900), column) for column in test.weights.T[:10]]
    assert len(set(map(len, draws))) > 1
    slow = [scores.score(Predictions(test.probs[rows], labels[rows]), 15, 1) for rows in draws]
    for name in set(METRICS) - {"adaptive_ece", "smooth_ece"}:  # these two are approximated
        expected = [one[name] for one in slow]
        within = 0.05 * np.std(expected) if METRICS[name].ranks else 1e-5
        assert found[name][:10] == pytest.approx(expected, abs=within), name


def save_predictions(root, repeats, form):
    """Save predictions in which each of 150 rows occurs ``repeats`` times, as one group."""
    _, labels, methods = two_equal_methods(np.random.default_rng(0), 1)
    rows = np.arange(150).repeat(repeats)
    for name, by_seed in zip(("nll", "other"), methods, strict=True):
        for seed, logits in enumerate(by_seed):
            (folder := root / name / str(seed)).mkdir(parents=True)
            if form == "npz":
                np.savez(folder / "test", logits=logits[rows], labels=labels[rows], groups=rows)
                continue
            table = pd.DataFrame(logits[rows]).add_prefix("logit_").assign(label=labels[rows])
            named = table.assign(Group=[f"p{row}" for row in rows])
            (named if name == "other" else table).to_csv(folder / "test.csv", index=False)


@pytest.mark.parametrize("form", ["npz", "csv"])
@pytest.mark.heavy
def test_compare_draws_whole_groups(tmp_path, form):
    widths = []
    for repeats in (1, 10):
        save_predictions(root := tmp_path / str(repeats), repeats, form)
        said = compared(root)
        row = pd.read_csv(root / "out/comparisons.csv").query("metric == 'brier'").iloc[0]
        widths.append(row.high - row.low)
    assert "count as about 150 independent rows" in said
    assert 0.7 < widths[1] / widths[0] <= 1  # by rows it would be a third; the t-quantile differs


def test_files_must_agree_on_the_groups(tmp_path):
    save_predictions(tmp_path, 2, "npz")
    arrays = dict(np.load(path := tmp_path / "other/3/test.npz"))
    np.savez(path, **arrays | {"groups": arrays["groups"] // 2})
    with pytest.raises(UserError, match="other/3/test.npz puts its rows in other groups"):
        compared(tmp_path)


def test_two_groups_give_no_verdict(tmp_path):
    save_predictions(tmp_path, 2, "npz")
    for path in tmp_path.glob("*/*/test.npz"):
        np.savez(path, **dict(np.load(path)) | {"groups": np.arange(300) % 2})
    compared(tmp_path)
    rows = pd.read_csv(tmp_path / "out/comparisons.csv")
    assert set(rows.reason) == {"the test rows are of fewer than 3 groups"}


def test_a_study_draws_whole_groups_on_every_split(project):
    for name, rows, seed in (("t", 400, 0), ("later", 80, 1)):
        table = patients(rows, seed).assign(patient=np.arange(rows) // 8)
        table.to_csv(f"{name}.csv", index=False)
    toy = {"source": "t.csv", "group": "patient", "shifts": {"later": "later.csv"}}
    project.configure({"seeds": 3}, toy).run()
    (run,), *_ = project.progress().selections["toy", "nll", ""].finished()
    stored = np.load(run.folder / "predictions.npz")
    assert set(np.bincount(stored["test_groups"])) == {0, 8}
    (folder,) = Path("results/tiny/experiments").glob("toy-nll-*")
    for name, rows in (("resampled", len(stored["test_labels"])), ("shift-resampled", 80)):
        found = pd.read_csv(folder / f"{name}.csv").query("metric == 'accuracy' and seed == 0")
        right = rows * found.iloc[0, 4:].to_numpy(float)
        # Each weighting's count of right rows is a sum over drawn groups, so it solves this system.
        weights = resampled.weightings(rows // 8).T.astype(float)
        by_group = np.linalg.lstsq(weights, right)[0]
        np.testing.assert_allclose(weights @ by_group, right, atol=1e-3)
