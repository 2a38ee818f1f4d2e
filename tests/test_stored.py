"""Tests that the results of earlier releases still open. Never regenerate their fixtures."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from safetensors.numpy import load_file
from test_tables import patients

import macso
from macso.data.formats import Columns
from macso.data.source import Origin
from macso.evaluation.set_metrics import SET_KINDS, SET_UNITS
from macso.study.survey import survey

STORED = Path(__file__).parent / "stored"
OF_SETS = [kind.metric(name) for kind in SET_KINDS for name in SET_UNITS]


def unpack(project, name):
    """Copy a study of release 0.1.0 into the project. Return the content of each stored file."""
    shutil.copytree(STORED / name, project.folder, dirs_exist_ok=True)
    text = project.file.read_text().replace("reuse: true", "")
    # This is the upgrade that such a config needs, since the default of `keep` has changed.
    project.file.write_text(text.replace("    epochs:", "    keep: accuracy\n    epochs:"))
    return {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}


def assert_same_numbers(project):
    """Assert that the study's metrics are those that release 0.1.0 reported.

    Some rows are not compared. Dirichlet calibration has changed since, and a lone search seed is
    now left out. SMS, the scores of failure detection and those of conformal sets are new.
    """
    new = ("dirichlet", "sms", "aurc", "augrc", "failure_auroc")
    found, expected = (
        [
            row
            for row in project.table(name)
            if not {row["calibrator"], row["metric"]} & {*new, *OF_SETS}
        ]
        for name in ("metrics.csv", "../../metrics.csv")
    )
    if "search_seeds: 1" in project.file.read_text():
        expected = [row for row in expected if (row["method"], row["seed"]) != ("mine", "0")]
    assert len(found) == len(expected) > 50
    for ours, theirs in zip(found, expected, strict=True):
        assert float(ours.pop("value")) == pytest.approx(float(theirs.pop("value")), abs=1e-3)
        assert ours == theirs


def test_a_run_of_format_1_still_opens(project):
    unpack(project, "format-1")
    Path("toy.npz").unlink()
    assert project.run() == 0
    weights = [load_file(path.with_name("weights.safetensors")) for path in project.records()]
    assert [tensors["1.weight"].shape for tensors in weights] == [(8, 192)] * 2
    assert_same_numbers(project)


@pytest.mark.parametrize("deleted", ["nothing", "*.npz", "results/runs/*/*/*/weights.safetensors"])
def test_a_grid_a_shifted_set_and_a_users_loss_of_format_1_still_open(project, deleted):
    before = unpack(project, "format-1-grid")
    for path in Path().glob(deleted):
        path.unlink()
    assert project.run() == 0
    assert_same_numbers(project)
    ours, theirs = (pd.read_csv(f"{at}/selection.csv") for at in ("results/tiny/tables", "."))
    assert ours.Selected.equals(theirs.Selected)
    # The method without a grid is now ranked on the search's one seed too.
    (record,) = Path("results/runs").glob("*/doubled/s0-*/run.json")
    expected = [theirs["Validation NLL"][0], json.loads(record.read_text())["val_nll"]]
    assert ours["Validation NLL"].tolist() == pytest.approx(expected, rel=1e-5)
    assert ours["Search seeds"].tolist() == [1, 1]
    runs = [path for path in before if path.exists() and path.parent.name != "sources"]
    assert all(path.read_bytes() == before[path] for path in runs)


def test_training_it_again_gives_its_numbers(project):
    unpack(project, "format-1-grid")
    shutil.rmtree("results")
    assert project.run() == 5
    assert_same_numbers(project)


def test_stale_scores_of_format_1_are_not_served(project):
    """That release could keep shifted scores of other code, and all scores of an earlier run."""
    unpack(project, "format-1-grid")
    for path in Path("results").rglob("shift-*.json"):
        rows = json.loads(path.read_text())
        path.write_text(json.dumps([row | {"scores": row["scores"] | {"ece": 9}} for row in rows]))
    project.run()
    assert_same_numbers(project)

    shutil.rmtree("results"), shutil.rmtree("data")
    unpack(project, "format-1-grid")
    Path("dark.npz").unlink()
    record = next(Path("results").glob("runs/*/doubled/s0-*/run.json"))
    record.write_text(json.dumps(json.loads(record.read_text()) | {"val_nll": 0.5}))
    assert "dark.npz does not exist" in project.macso("plan", "mine.yaml", fails=True)


def unpack_upgraded(project, name):
    """Copy a study of release 0.2.0 into the project, and take the step that CHANGELOG.md gives."""
    shutil.copytree(STORED / f"0.2.0-{name}", project.folder, dirs_exist_ok=True)
    changelog = (STORED.parents[1] / "CHANGELOG.md").read_text()
    step = yaml.safe_load(re.findall(r"(?s)```yaml\n(.*?)```", changelog)[0])
    config = yaml.safe_load(project.file.read_text())
    if name == "table":
        config["datasets"]["toy"] = step["datasets"]["patients"] | config["datasets"]["toy"]
    if name == "texts":
        config["datasets"]["toy"]["folds"] = 1
    config["studies"]["tiny"] |= step["studies"]["patients"]
    project.file.write_text(yaml.safe_dump(config, sort_keys=False))
    return project


def without_sets(path):
    """Return a file's rows, but for those of conformal sets, which release 0.2.0 lacked."""
    rows = pd.read_csv(path)
    return rows[~rows.metric.isin(OF_SETS)].reset_index(drop=True)


def assert_same_file(name):
    ours, theirs = (without_sets(folder + name) for folder in ("results/tiny/", ""))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-6)


def test_a_study_of_images_of_0_2_0_has_the_same_scores_and_verdicts(project):
    assert unpack_upgraded(project, "images").run() == 0 and "prepare" not in project.jobs
    assert_same_file("metrics.csv"), assert_same_file("comparisons.csv")


def test_a_study_with_groups_of_0_2_0_is_scored_again_without_training(project):
    before = {
        p: p.read_bytes()
        for p in unpack_upgraded(project, "table").folder.glob("results/runs/*/*/*/*")
    }
    assert project.run() == 0
    assert_same_file("metrics.csv")
    assert all(path.read_bytes() == content for path, content in before.items())
    rescored, by_rows = (without_sets(f"{at}/comparisons.csv") for at in ("results/tiny", "."))
    assert rescored.high.notna().all() and not np.allclose(rescored.high, by_rows.high)
    shutil.rmtree("results")
    assert project.run() == 14
    fresh = without_sets("results/tiny/comparisons.csv").query("metric in ('nll', 'brier')")
    np.testing.assert_allclose(rescored.high[fresh.index], fresh.high, atol=1e-3)


@pytest.mark.parametrize("deleted", ["t.csv", "results/runs/*/*/*/weights.safetensors"])
def test_without_its_data_or_weights_it_gives_no_interval_that_ignores_groups(project, deleted):
    for path in unpack_upgraded(project, "table").folder.glob(deleted):
        path.unlink()
    assert project.run() == 0
    assert_same_file("metrics.csv")
    has_interval = pd.read_csv("results/tiny/comparisons.csv").groupby("split").high.count() > 0
    assert has_interval.to_dict() == {"shift": False, "test": deleted != "t.csv"}


@pytest.mark.parametrize(("name", "wrong"), [("averages", ["tied"]), ("texts", ["nll"])])
def test_only_the_runs_of_0_2_0_that_were_wrong_train_anew(project, name, wrong):
    progress = unpack_upgraded(project, name).progress()
    assert [e.method for e in progress.plan.experiments if progress.left_of(e)] == wrong
    assert project.run() == 1 and project.run() == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "inputs"), [("table", "later.csv"), ("images", "dark.npz"), ("texts", "t.csv")]
)
def test_a_model_of_0_2_0_predicts_the_same(name, inputs):
    folder = STORED / f"0.2.0-{name}"
    model, expected = macso.load(folder / "model"), pd.read_csv(folder / "predicted.csv", dtype=str)
    np.testing.assert_allclose(
        model.predict_proba(folder / inputs), expected.iloc[:, 1:].astype(float), atol=1e-6
    )
    assert model.predict(folder / inputs) == expected.prediction.tolist()


def variant(table, **settings):
    """Return a table's decoding variant, which is None if release 0.2.0 read it as today."""
    table.to_csv("t.csv", index=False)
    return survey(
        Origin("table", "", "", Path("t.csv")), False, Columns(**settings)
    ).decoding_variant


def test_only_tables_that_are_read_differently_get_a_variant(project):
    table = patients()
    same = [table, pd.concat([table, table[:20]]), table.assign(x=""), table.assign(x=3)]
    same += [
        table.assign(x=np.resize(x, 200)) for x in (["1%", "2%"], ["a", "A", "b"], ["NA", "1", "2"])
    ]
    assert [variant(one) for one in same] == [None] * 7
    columns = [["1", ".", "2"], ["5'9", "5'11"], ["01", "001", "a"], ["7", *[""] * 199]]
    other = [table.assign(x=np.resize(x, 200)) for x in columns]
    other += [pd.concat([table] * 3), table.assign(label=np.resize(["01", "02"], 200))]
    other += [table.rename(columns={"age": "# of visits"})]
    assert [variant(one) for one in other] == ["strict"] * 7
    assert variant(table.assign(label=np.resize(["a", "NA"], 200))) == "refused"
