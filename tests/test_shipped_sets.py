"""The conformal sets of an exported model, from `--coverage` to `macso score --model`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_after_shipping import command, scores, stored, table  # noqa: F401
from test_tables import patients

import macso
from macso.conformal import ConformalSets
from macso.deploy.choice import choose
from macso.system.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:Empty")


def with_sets(by_class=False, **changes):
    sets = ConformalSets(by_class=by_class, cutoffs=[0.2, 0.3])
    return stored(class_shares=[0.5, 0.5], event=0, sets=sets, **changes)


def test_sets_are_written_whatever_the_names_of_the_classes():
    names = ['=ill, "very"', "wéll|;"]
    model, lines = with_sets(class_names=names), Path("new.csv").read_text().splitlines()
    Path("new.csv").write_text("\n".join([*lines[:3], ",,,,", *lines[3:]]))
    expected = model.predict_proba("new.csv") >= [0.2, 0.3]
    np.testing.assert_array_equal(model.predict_sets("new.csv"), expected)
    command("predict", "model", "new.csv", "--out", "out.csv")
    written = pd.read_csv("out.csv", skip_blank_lines=False)
    assert written.iloc[2].isna().all()
    written, expected = written.drop(2), np.delete(expected, 2, 0)
    np.testing.assert_array_equal(written[[f"in_set_{name}" for name in names]], expected)
    assert written.set_size.tolist() == expected.sum(1).tolist() and set(written.set_size) == {1, 2}
    assert list(map(json.loads, written["set"])) == [np.array(names)[x].tolist() for x in expected]


def test_a_base_rate_leaves_only_sets_by_class(table):  # noqa: F811
    said = with_sets() and command(
        "predict", "model", "new.csv", "--out", "o.csv", "--base-rate", 0.1
    )
    assert "--by-class" in said and "set" not in pd.read_csv("o.csv")
    model = with_sets(by_class=True)
    np.testing.assert_array_equal(model.run(table, base_rate=0.1).sets, model.predict_sets(table))


def test_a_model_without_sets_says_how_to_get_them(table):  # noqa: F811
    with pytest.raises(UserError, match="--coverage"):
        stored().predict_sets(table)


def test_score_reports_the_coverage_on_new_data(table):  # noqa: F811
    sets = with_sets().predict_sets(table)
    covered = np.where(table.label == "ill", sets[:, 0], sets[:, 1])
    for options in ([], ["--base-rate", 0.1]):
        found = scores("new.csv", "--model", "model", *options)["shipped_sets"]
        assert found["coverage"]["value"] == pytest.approx(covered.mean())
        assert found["size"] == pytest.approx(sets.sum(1).mean())
    table.assign(label=table.label[::-1].to_numpy()).to_csv("new.csv", index=False)
    assert "clearly below the aim" in command("score", "new.csv", "--model", "model")


def test_the_cutoff_comes_from_the_test_groups(project):
    patients(400).assign(patient=np.arange(400) // 2).to_csv("rows.csv", index=False)
    options = "--label", "label", "--group", "patient", "--out", "model"
    assert "aim at a coverage of 90%" in project.macso(
        "fit", "rows.csv", *options, "--coverage=0.9"
    )
    project.file = Path("model-study.yaml").absolute()
    test = choose(project.progress(), None, None, None).calibrated.test
    # With 40 groups of 2 rows, a weight of 41 * 0.9 takes 74 of the 80 rows.
    assert len(test.labels) == 80
    expected = np.sort(test.probs[np.arange(80), test.labels])[-74]
    cutoffs = macso.load("model").manifest.sets.cutoffs
    assert cutoffs == pytest.approx([expected] * 2, rel=2e-4) and cutoffs[0] < expected
    card = Path("model/README.md").read_text()
    assert "80 test rows, in 40 groups" in card and repr(cutoffs[0]) in card
    export = "export", "model-study.yaml", "--out", "model"
    refusal = " ".join(project.macso(*export, "--coverage=0.99", fails=True).split())
    assert "at least 99 test groups, but the study has 40" in refusal
    assert "add --coverage" in project.macso(*export, "--by-class", fails=True)
    assert "such as 0.9" in project.macso(*export, "--coverage=90", fails=True)
