"""Results that a released macso stored. Never make these fixtures anew."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load_file

STORED = Path(__file__).parent / "stored"


def unpack(project, name):
    shutil.copytree(STORED / name, project.folder, dirs_exist_ok=True)
    text = project.file.read_text().replace("reuse: true", "")
    project.file.write_text(
        text.replace("    epochs:", "    keep: accuracy\n    epochs:")
    )  # the upgrade
    return {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}


def assert_same_numbers(project):
    """Dirichlet calibration has since been made safe, and a lone search seed is now left out.

    SMS and the scores of failure detection are new.
    """
    new = ("dirichlet", "sms", "aurc", "augrc", "failure_auroc")
    found, expected = (
        [row for row in project.table(name) if not {row["calibrator"], row["metric"]} & set(new)]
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
    for column in ("Selected", "Validation NLL"):
        ours, theirs = (pd.read_csv(f"{at}/selection.csv") for at in ("results/tiny/tables", "."))
        assert ours[column].equals(theirs[column])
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
