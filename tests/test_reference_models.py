"""The reference models of scikit-learn, alone and in a study."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_tables import patients, read

from macso.metrics import softmax
from macso.references import run
from macso.runs.folds import splits_for
from macso.runs.spec import Part, Recipe, RunSpec
from macso.study.references import LOG_LOSS, MODELS


def fit(function, data, folder, **recipe):
    spec = RunSpec(Part(f"{MODELS}:{function}"), Recipe(**recipe), LOG_LOSS)
    run.train(spec, data, folder / function)
    return splits_for(spec, data), np.load(folder / function / "predictions.npz")


def test_the_references_are_scikit_learns_models_on_the_networks_rows(tmp_path):
    table = patients()[["age", "label"]]
    data = read(tmp_path, table)
    (train, _, test), stored = fit("logistic", data, tmp_path)
    theirs = make_pipeline(StandardScaler(), LogisticRegression())
    theirs.fit(table[["age"]].iloc[train.places], table.label.iloc[train.places])
    expected = theirs.predict_proba(table[["age"]].iloc[test.places])
    np.testing.assert_allclose(softmax(stored["test_logits"]), expected, atol=1e-4)
    _, stored = fit("constant", data, tmp_path)
    share = (table.label.iloc[train.places] == "ill").mean()
    np.testing.assert_allclose(softmax(stored["test_logits"])[:, 0], share, atol=1e-6)


@pytest.mark.parametrize("function", ["constant", "logistic", "boosting"])
def test_awkward_columns_and_a_class_of_one_row_are_fitted(tmp_path, function):
    table = patients(1200).assign(empty="", same=1, shop=[f"s{n % 300}" for n in range(1200)])
    table["sparse"] = np.where(np.arange(1200) == 5, 1.0, np.nan)
    table.loc[7, "label"] = "alone"
    _, stored = fit(function, read(tmp_path, table), tmp_path, folds=2)
    assert np.isfinite(stored["val_logits"]).all() and stored["val_logits"].shape[1] == 3
    accuracy = np.mean(stored["test_logits"].argmax(1) == stored["test_labels"])
    assert (accuracy > 0.75) == (function != "constant")


def test_a_study_shows_them_says_first_if_one_wins_and_keeps_them_without_its_table(project):
    patients(600).to_csv("t.csv", index=False)
    patients(100, seed=1).to_csv("later.csv", index=False)
    toy = {"source": "t.csv", "folds": 2, "lr": 5e-3, "shifts": {"later": "later.csv"}}
    project.configure({"methods": ["nll"], "calibrators": ["temperature"]}, toy)
    assert project.run() == 4
    scores = pd.read_csv("results/tiny/metrics.csv").query("metric == 'nll'")
    assert len(scores) == 4 * 3 * 2  # models, splits, and calibrators
    compared = pd.read_csv("results/tiny/comparisons.csv").query("metric == 'nll'")
    logistic = compared.query("method == 'sklearn-logistic' and split == 'test'")
    assert len(logistic) == 3 and (logistic.high < 0).all()
    findings = (project.folder / "results/tiny/findings.txt").read_text().splitlines()
    assert findings[1].startswith("A simpler model is better: the test NLL of logistic regression")
    assert "Probably not. A simpler model" in project.macso(
        "export", "mine.yaml", "--out", "m", "--anyway"
    )
    assert (
        "A simpler model is better" in (project.folder / "m/README.md").read_text().splitlines()[2]
    )
    project.configure({"methods": ["nll"], "calibrators": ["temperature"]}, toy | {"lr": 6e-3})
    assert len(project.progress().left) == 1
    (project.folder / "t.csv").unlink()
    assert len(project.plan().experiments) == 4
    project.configure({"methods": ["nll"], "references": False}, toy)
    assert len(project.plan().experiments) == 1
