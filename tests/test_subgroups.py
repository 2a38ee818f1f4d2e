"""The settings `positive` and `subgroups`, and the view of two classes in a report."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from macso.data.prepare import prepare
from macso.data.splits import fixed_split
from macso.data.subgroups import TableCache
from macso.evaluation import stored
from macso.evaluation.stored import Scoring
from macso.stages.compare import compare_folder
from macso.stages.report import report_so_far
from macso.study.assessments import assessment_of, check_positive_and_subgroups
from macso.summary.results import Results
from macso.system.errors import UserError


def patients(rows=400, classes=("no", "yes")):
    """Return a table in which `ward` can be read off the input `noise`."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows)).round(5)
    labels = np.digitize(x + rng.normal(size=rows), [1, 1.5][: len(classes) - 1])
    wards = np.where(noise > 0, "<b>east", "west")
    return pd.DataFrame({"noise": noise, "x": x, "ward": wards, "label": np.array(classes)[labels]})


def configure(project, **settings):
    toy = {"source": "patients.csv", "label": "label", "drop": "ward"} | settings
    return project.configure({"methods": "nll"}, toy, figures={"two-class": None})


def check(project):
    for experiment in project.plan().experiments:
        check_positive_and_subgroups(experiment)


def wards_of_test_rows(project):
    """Return each test row's ward by the cache, and by the row's own inputs."""
    source = project.plan().experiments[0].source
    test = fixed_split(prepare(source))[1]
    found = TableCache(source, Path("results/runs")).test_values(["ward"], test.labels)
    return found["ward"], np.where(test.inputs[test.places, 0] > 0, "<b>east", "west")


def test_subgroups_are_added_without_training_and_outlive_their_table(project):
    patients().to_csv("patients.csv", index=False)
    assert configure(project).run() >= 1
    assert configure(project, subgroups="ward").run() == 0
    experiment, page = project.plan().experiments[0], project.page()
    assert "&lt;b&gt;east" in page and "The event is &#39;yes&#39;" in page
    assert page.index("<h2>Risks") < page.index("<h2>Scores")
    run = Results(Path("results/tiny")).of("toy")[0].runs[0]
    rows = project.table("tables/subgroups.csv")
    test, west = stored.predictions(*run.folders)[1], wards_of_test_rows(project)[1] == "west"
    expected = roc_auc_score(test.labels[west], test.probs[west, 1])
    assert rows[1]["Subgroup"] == "west" and float(rows[1]["AUROC"]) == pytest.approx(
        expected, abs=1e-5
    )
    assert (
        assessment_of(experiment, run.folders, "sms", project.plan().scoring.fitted(*run.folders))
        == run.assessments["sms"]
    )

    Path("patients.csv").unlink()
    shutil.rmtree("data")
    report_so_far(configure(project, subgroups="ward").progress())
    assert project.table("tables/subgroups.csv") == rows
    report_so_far(configure(project, positive=False).progress())
    assert "The event is &#39;no&#39;" in project.page()
    with pytest.raises(UserError, match="subgroups: .*patients.csv is needed once more"):
        check(configure(project, subgroups="x"))


def test_values_follow_their_rows_when_copies_are_left_out(project):
    table = patients()
    table["patient"] = np.arange(400) // 4
    chained = table[::4].assign(patient=lambda rows: (rows.patient + 1) % 100)
    pd.concat([table, chained]).sample(frac=1, random_state=0).to_csv("patients.csv", index=False)
    found, expected = wards_of_test_rows(configure(project, group="patient"))
    assert "left out" in " ".join(prepare(project.plan().experiments[0].source).notes)
    assert found.tolist() == expected.tolist()


def test_values_come_from_the_test_file_with_spellings_and_missing_cells_joined(project):
    Path("splits").mkdir()
    table = patients()
    table[:300].to_csv("splits/train.csv", index=False)
    wards = ["West", " west", "", "NA", "3.0", "3", "03", "x", "x", "x"]
    table[300:].assign(ward=wards * 10).to_csv("splits/test.csv", index=False)
    found, _ = wards_of_test_rows(configure(project, source="splits"))
    assert found[:7].tolist() == ["West", "West", "(missing)", "(missing)", "3", "3", "03"]


@pytest.mark.parametrize(
    ("classes", "settings", "message"),
    [
        (
            "ab",
            {"subgroups": "wards"},
            "toy.subgroups: unknown column 'wards'. Did you mean 'ward'",
        ),
        (
            "ab",
            {"subgroups": "x"},
            "toy.subgroups: the column 'x' has .* values, and the limit is 30",
        ),
        ("ab", {"positive": "z"}, "toy.positive: unknown class 'z'"),
        ("abc", {"positive": "a"}, "toy.positive: .* the data has 3 classes"),
    ],
)
def test_mistakes_are_found_before_anything_is_prepared(project, classes, settings, message):
    patients(classes=list(classes)).to_csv("patients.csv", index=False)
    with pytest.raises(UserError, match=message):
        check(configure(project, **settings))
    assert not Path("data").exists()


def test_the_event_of_arrays_is_checked_too(project):
    np.savez("toy.npz", features=np.eye(20), labels=np.arange(20) % 2 == 0)
    check(project.configure(toy={"positive": True}))
    with pytest.raises(UserError, match="toy.positive: unknown class '2'"):
        check(project.configure(toy={"positive": 2}))


def test_compare_takes_the_rarer_validation_class_or_the_named_class(tmp_path, monkeypatch):
    monkeypatch.setattr("macso.report.outputs.figures_of", lambda _: [])
    (folder := tmp_path / "nll/0").mkdir(parents=True)
    rng, evenly = np.random.default_rng(0), np.linspace(0.1, 0.9, 40)
    for split, labels in (("val", np.arange(40) % 4 == 3), ("test", np.arange(40) % 4 > 0)):
        risks = rng.permutation(evenly)
        np.savez(folder / f"{split}.npz", probs=np.c_[1 - risks, risks], labels=labels.astype(int))
    shutil.copytree(tmp_path / "nll", tmp_path / "other")
    for positive, events in ((None, 30), ("0", 10)):
        compare_folder(tmp_path, tmp_path / "out", None, Scoring(15, ()), positive)
        table = pd.read_csv(tmp_path / "out/tables/two-class.csv")
        assert (
            table["O:E"][0] == pytest.approx(events / 20) and table.Method[1] == "nll + temperature"
        )
    with pytest.raises(UserError, match="--positive: unknown class 'died'"):
        compare_folder(tmp_path, tmp_path / "out", None, Scoring(15, ()), "died")
