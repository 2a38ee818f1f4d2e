"""The installed package, away from the checkout."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from studies import ROOT, output_of
from test_docs import README, blocks, save_the_readmes_files


def test_the_conda_environment_pins_every_dependency_as_the_constraints_do():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = re.findall(r"\S+==\S+", (ROOT / "envs/macso.yaml").read_text())
    assert [pin.split("==")[0] for pin in pins] == [name.split(">=")[0] for name in needed]
    assert set(pins) <= set((ROOT / "envs/constraints.txt").read_text().lower().split())


def installed(tmp_path, monkeypatch, source):
    """Install macso in a new environment, which borrows the current one's torch and the rest."""
    monkeypatch.chdir(tmp_path)
    subprocess.check_call([sys.executable, "-m", "venv", "new"])
    (next(Path("new/lib").glob("*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    pip, target = tmp_path / "new/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        output_of([pip, "wheel", "--no-deps", ROOT])
        (target,) = tmp_path.glob("*.whl")
    output_of([pip, "install", "--no-deps", "--ignore-installed", target])
    Path("empty").mkdir()
    monkeypatch.chdir("empty")


@pytest.mark.slow
def test_the_readmes_paths_lead_to_a_verdict_and_to_predictions(tmp_path, monkeypatch):
    installed(tmp_path, monkeypatch, "wheel")
    table = load_breast_cancer(as_frame=True).frame
    table["diagnosis"] = table.pop("target").map({0: "malignant", 1: "benign"})
    new = table.sample(100, random_state=0)
    table.drop(new.index).to_csv("patients.csv", index=False)
    new.drop(columns="diagnosis").to_csv("new-patients.csv", index=False)
    save_the_readmes_files()
    _, idea, fitting, comparing = blocks("sh", [README])
    for line in (idea + fitting + comparing).splitlines():
        print(output_of([tmp_path / "new/bin/macso", *shlex.split(line, comments=True)[1:]]))
    compared = pd.read_csv("results/idea/comparisons.csv").query("method == 'mine'")
    assert set(compared.seeds) == {5} and "better" in set(compared.verdict)
    assert (pd.read_csv("predictions.csv").prediction == new.diagnosis.to_numpy()).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_in_an_empty_folder(tmp_path, monkeypatch, source):
    installed(tmp_path, monkeypatch, source)
    shorter = "studies={demo: {methods: nll, seeds: 1, shift: false}}"
    options = ["--config", shorter] if source == "git" else []
    output = output_of([tmp_path / "new/bin/macso", "run", "demo", *options])
    assert len(output.splitlines()) <= 60
    dry_run = output_of([tmp_path / "new/bin/macso", "run", "demo", "-n", "--verbose"])
    assert "macso/bundle/profiles/default" in dry_run
    assert output.splitlines()[-1] == f"Report: {tmp_path}/empty/results/demo/report.html"
    table = pd.read_csv("results/demo/tables/test.csv")
    assert len(table) == (5 if source == "wheel" else 1) and table["Accuracy (%)"].min() > 80
    shutil.rmtree("data")
