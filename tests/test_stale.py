"""Tests that no result outlives the run, the code or the files that it came from."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import noisy_images

NETWORK = """
from torch import nn

def build(num_classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 16), nn.ReLU(), nn.Linear(16, num_classes))
"""
LOSS = """
import pathlib, torch
import lab.helpers

class Scaled(torch.nn.CrossEntropyLoss):
    def __init__(self, file=None):
        super().__init__()
        paths = [pathlib.Path(file)] if file else []
        paths = [found for path in paths for found in (list(path.glob("*")) or [path])]
        self.scale = lab.SCALE * (float(paths[0].read_text()) if paths else 1)

    def forward(self, logits, labels):
        return self.scale * super().forward(logits, labels)
"""


def ece(project, split):
    """Return the ECE before calibration of the study's only run."""
    wanted = {"metric": "ece", "split": split, "calibrator": "none"}
    (row,) = [row for row in project.table("metrics.csv") if wanted.items() <= row.items()]
    return float(row["value"])


@pytest.mark.parametrize(("old", "new"), [("ReLU()", "Sigmoid()"), ("16", "8")])
def test_weights_never_run_in_code_that_changes_their_outputs(project, old, new):
    images, labels = noisy_images(150)
    test = {"x_test": images[:30], "y_test": labels[:30]}
    np.savez("toy.npz", x_train=images[30:], y_train=labels[30:], **test)
    np.savez("same.npz", x=images[:30], y=labels[:30])
    study, plain = {"methods": "nll"}, {"model": "net:build"}
    shifted = plain | {"shifts": {"same": "same.npz"}}
    (file := Path("net.py")).write_text(NETWORK)
    assert project.configure(study, plain).run() == 1

    file.write_text(NETWORK.replace(old, new))
    assert project.configure(study, shifted, reuse=True).run(fails=True) == 0
    assert "its weights no longer give its stored predictions" in project.output

    file.write_text(NETWORK + "HARMLESS = 1")
    assert project.run() == 0 and ece(project, "shift") == pytest.approx(ece(project, "test"))
    file.write_text(NETWORK)
    assert project.configure(study, shifted).run() == 0
    assert ece(project, "shift") == pytest.approx(ece(project, "test"))


@pytest.fixture
def lab(project):
    """Return the project with a user's package `lab`, whose loss reads a constant and a file."""
    Path("lab").mkdir()
    for name, text in {"__init__": "SCALE = 1", "helpers": "", "loss": LOSS}.items():
        Path(f"lab/{name}.py").write_text(text)
    return project


def test_a_run_that_is_trained_anew_is_scored_anew(lab, monkeypatch):
    Path("lab/__init__.py").write_text("import os; SCALE = float(os.environ['SCALE'])")
    monkeypatch.setenv("SCALE", "1")
    shifts = {"shifts": {"all": "toy.npz"}}
    lab.configure({"methods": "mine"}, shifts, methods={"mine": {"loss": "lab.loss:Scaled"}}).run()
    before, (record,) = ece(lab, "shift"), lab.records()
    record.unlink()
    monkeypatch.setenv("SCALE", "9")
    assert lab.run() == 1 and ece(lab, "shift") != before
    wanted = {"metric": "nll", "split": "val", "calibrator": "none"}
    (row,) = [row for row in lab.table("metrics.csv") if wanted.items() <= row.items()]
    assert float(row["value"]) == pytest.approx(json.loads(record.read_text())["val_nll"])


@pytest.mark.parametrize(
    ("setting", "edited", "text"),
    [
        (None, "lab/__init__.py", "SCALE = 5"),
        ("tables/scale.txt", "tables/scale.txt", "5"),
        ("tables", "tables/scale.txt", "5"),
    ],
)
def test_a_losss_package_and_the_files_it_is_given_count(lab, setting, edited, text):
    Path("tables").mkdir(), Path("tables/scale.txt").write_text("1")
    loss = {"name": "lab.loss:Scaled", "file": setting}
    assert lab.configure(methods={"mine": {"loss": loss}}).run() == 2
    before, original = lab.value("mine"), Path(edited).read_text()
    Path(edited).write_text(text)
    assert lab.run() == 1 and lab.value("mine") != before
    Path(edited).write_text(original)
    assert lab.run() == 0 and lab.value("mine") == before
