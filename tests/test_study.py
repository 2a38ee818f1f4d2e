"""Tests that run whole studies through Snakemake and check their results."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import noisy_images

from macso import metrics
from macso.posthoc import TemperatureScaling
from macso.system.errors import UserError

GRID = {"methods": {"mine": {"penalty": {"beta": [0.1, 1, 30]}}}}
OWN_CODE = """
import torch

class Scaled(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor + 0  # fails on text

    def forward(self, logits, labels):
        return self.factor * torch.nn.functional.cross_entropy(logits, labels)

class PerRow(torch.nn.Module):
    def forward(self, logits, labels):
        return logits.sum(1)

class Linear(torch.nn.Linear):
    def __init__(self, num_classes, in_channels, image_size):
        super().__init__(in_channels * image_size[0] * image_size[1], num_classes)

    def forward(self, images):
        return super().forward(images.view(len(images), -1))
"""


@pytest.fixture
def own_code(project):
    """Return the project with a user's losses and network in own_code.py."""
    (project.folder / "own_code.py").write_text(OWN_CODE)
    return project


def stored(run, split):
    """Return the probabilities and labels that a run has stored for a split."""
    arrays = np.load(run.folder / "predictions.npz")
    return metrics.softmax(arrays[f"{split}_logits"]), arrays[f"{split}_labels"]


def test_the_lowest_validation_nll_wins_and_only_it_gets_the_other_seeds(project):
    project.configure({"seeds": 3, "search_seeds": 2, "methods": ["mine"]}, **GRID)
    assert project.run() == 3 * 2 + 1
    (experiment,) = project.plan().experiments
    means = [
        np.mean([metrics.nll(*stored(run, "val")) for run in runs]) for runs in experiment.search
    ]
    winner = experiment.candidates[np.argmin(means)]
    # Each of the two search seeds reports the settings that were best on the other seed.
    by_seed = [[metrics.nll(*stored(run, "val")) for run in runs] for runs in experiment.search]
    chosen = [*(experiment.candidates[place] for place in np.argmin(by_seed, 0)[::-1]), winner]
    expected = [metrics.ece(*stored(one.run(seed), "test")) for seed, one in enumerate(chosen)]
    assert len(set(means)) == 3 and project.value("mine", "ece") == pytest.approx(expected)
    (row,) = project.table("tables/test.csv")
    assert float(row["ECE (%)"]) == pytest.approx(100 * np.mean(expected), rel=1e-5)
    assert float(row["ECE (%) sd"]) == pytest.approx(100 * np.std(expected, ddof=1), rel=1e-5)
    notes = project.table("tables/selection.csv")[0]["Notes"]
    assert ("edge" in notes) == (winner.first.spec.beta != 1)
    assert (
        project.configure({"seeds": 4, "search_seeds": 2, "methods": ["mine"]}, **GRID).run() == 1
    )


def test_grids_are_searched_on_two_seeds_and_a_lone_search_seed_is_left_out(project):
    assert project.configure({"seeds": 4, "methods": ["mine"]}, **GRID).run() == 3 * 2 + 2
    project.configure({"seeds": 4, "search_seeds": 1, "methods": ["mine"]}, **GRID).run()
    assert {row["seed"] for row in project.table("metrics.csv")} == {"1", "2", "3"}
    assert project.table("tables/test.csv")[0]["Seeds"] == "3" and "Seed 0 chose" in project.page()


def test_settings_can_be_chosen_by_nll_after_temperature_scaling(project):
    methods = {"mine": {"loss": {"name": "label-smoothing", "alpha": [0, 0.6]}, "penalty": None}}
    recipe, chosen = {"epochs": 15, "batch_size": 16, "val_share": 0.4}, []
    for select in ("nll", "scaled-nll"):
        project.configure({"methods": "mine", "select": select}, recipe, methods=methods).run()
        (row,) = project.table("tables/selection.csv")
        chosen.append(row)
    runs = [run for (run,) in project.plan().experiments[0].search]
    arrays = [np.load(run.folder / "predictions.npz") for run in runs]
    pairs = [(found["val_logits"], found["val_labels"]) for found in arrays]
    scaled = [metrics.nll(TemperatureScaling().fit(z, y).predict_proba(z), y) for z, y in pairs]
    assert float(chosen[1]["Scaled validation NLL"]) == pytest.approx(min(scaled), rel=1e-4)
    assert chosen[1]["Selected"] == f"loss.alpha {(0, 0.6)[np.argmin(scaled)]}"
    assert float(chosen[0]["Validation NLL"]) > min(scaled)


def test_with_rare_positives_the_report_is_of_a_trained_network(project):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.03
    np.savez("toy.npz", x=rng.normal(size=(6000, 5)) + 0.5 * y[:, None], y=y)
    study, recipe = {"methods": "nll"}, {"epochs": 20, "batch_size": 512}
    project.configure(study, recipe).run()
    assert project.value("nll", "ece")[0] < 0.015 and "first tenth" not in project.page()
    project.configure(study, recipe | {"keep": "accuracy"}).run()
    assert project.value("nll", "ece")[0] > 0.03 and "first tenth" in project.page()


def test_test_data_chooses_nothing(project):
    def chosen(test_labels):
        images, labels = noisy_images(150)
        np.savez(
            "toy.npz",
            x_train=images[30:],
            y_train=labels[30:],
            x_test=images[:30],
            y_test=test_labels,
        )
        project.configure({"methods": ["mine"]}, **GRID).run()
        (selection,) = project.progress().selections.values()
        (run,) = selection.runs
        fitted = json.loads(next(run.folder.glob("evaluation-*.json")).read_text())["fitted"]
        return selection.search.ranking[0][0], stored(run, "test")[0].tolist(), fitted

    assert chosen(np.arange(30) % 3) == chosen(np.arange(1, 31) % 3)


def test_diverged_runs_are_shown_and_never_selected(project):
    wild = {
        "mine": {"penalty": {"beta": [1e38, 1]}},
        "wild": {"penalty": {"name": "mdca", "beta": 1e38}},
    }
    project.configure({"methods": ["nll", "mine", "wild"]}, methods=wild).run()
    assert [row["Seeds"] for row in project.table("tables/test.csv")] == [
        "1",
        "1",
        "0 (1 diverged)",
    ]
    assert project.table("tables/selection.csv")[1]["Selected"] == "penalty.beta 1"
    assert project.value("wild") == [] and "1 of wild" in project.page()
    assert project.run() == 0 and project.status()["diverged"] == 2


def test_a_partly_finished_study_says_what_is_missing(project):
    project.configure({"methods": ["nll"]}).run()
    project.configure({"seeds": 2})
    assert "Report:" in project.macso("report", "mine.yaml")
    seeds = [row["Seeds"] for row in project.table("tables/test.csv")]
    assert seeds == ["1 (1 missing)", "0 (2 missing)"] and "unfinished" in project.page()
    status = project.status()
    assert (status["trainings"], status["finished"], status["estimate"]["trainings"]) == (4, 1, 3)
    assert "1 finished run" in status["estimate"]["basis"][0]
    clean = status["estimate"]
    shifted = project.configure({"seeds": 2, "shift": True}).status()["estimate"]
    assert clean["shift_seconds"] == 0 < clean["evaluation_seconds"]
    assert clean["seconds"] == clean["training_seconds"] + clean["evaluation_seconds"]
    # Four networks will see 25 sets of 30 rows, and a training row costs three forward passes.
    epoch = clean["training_seconds"] / (3 * 2)
    assert shifted["shift_seconds"] > 4 * 25 * 30 * epoch / (3 * 108 + 12)


def test_a_losss_warning_reaches_the_report(project):
    project.configure({"methods": "mine"}, {"batch_size": 2, "epochs": 1}).run()
    assert "In 1 run, a correlation across batches of 1 or 2 rows" in project.page()


def test_a_short_timing_gives_an_estimate(project):
    assert "No estimate for 2 trainings" in project.macso("plan", "mine.yaml")
    assert "a timing of" in project.macso("plan", "mine.yaml", "--time")


def test_own_shifted_sets_and_generated_ones(project):
    images, labels = noisy_images(30, seed=5)
    np.savez("dark.npz", images=images // 2, labels=labels)
    project.configure({"methods": ["nll"]}, {"shifts": {"night": ["toy.npz", "dark.npz"]}}).run()
    rows = [row for row in project.table("metrics.csv") if row["split"] == "shift"]
    assert {(row["corruption"], row["severity"]) for row in rows} == {
        ("night", "1"),
        ("night", "2"),
    }

    averaged = {"averaged_corruptions": ["generated_blur"]}
    assert project.configure({"methods": ["nll"], "shift": True}, averaged).run() == 0
    rows = [
        r for r in project.table("metrics.csv") if (r["metric"], r["calibrator"]) == ("ece", "none")
    ]
    blur = [float(row["value"]) for row in rows if row["corruption"] == "generated_blur"]
    assert (len(rows), len(blur)) == (2 + 25, 5)
    shown = float(project.table("tables/shift.csv")[0]["ECE (%)"])
    assert shown == pytest.approx(100 * np.mean(blur), rel=1e-5)


def test_an_unknown_corruption_stops_before_any_training(project):
    project.configure(toy={"shifts": {"night": "toy.npz"}, "averaged_corruptions": "nigt"})
    with pytest.raises(UserError, match="unknown corruption 'nigt'. Did you mean 'night'"):
        project.plan()
    assert project.run(fails=True) == 0


def test_an_unshifted_copy_scores_as_the_test_set(project):
    images, labels = noisy_images(150)
    np.savez(
        "toy.npz", x_train=images[30:], y_train=labels[30:], x_test=images[:30], y_test=labels[:30]
    )
    np.savez("same.npz", images=images[:30], labels=labels[:30])
    project.configure({"methods": ["nll"]}, {"model": "cnn", "shifts": {"same": "same.npz"}}).run()
    rows = [row for row in project.table("metrics.csv") if row["metric"] == "brier"]
    test, shift = ([float(r["value"]) for r in rows if r["split"] == s] for s in ("test", "shift"))
    assert len(test) == 3 and shift == pytest.approx(test, abs=1e-6)


def test_own_loss_and_model_with_a_grid(own_code):
    own_code.configure(
        toy={"model": "own_code:Linear"},
        methods={"mine": {"loss": {"name": "own_code:Scaled", "factor": [1, 0.0001]}}},
    )
    own_code.file.write_text(own_code.file.read_text().replace("0.0001", "1e-4"))
    assert own_code.run() == 3


def test_editing_own_code_retrains_its_runs_alone_unless_they_are_reused(own_code):
    methods = {"mine": {"loss": {"name": "own_code:Scaled", "factor": 2}}}
    assert own_code.configure(methods=methods).run() == 2
    Path("own_code.py").write_text(OWN_CODE + "UNUSED = 1\n")
    assert (own_code.status()["other_code"], own_code.status()["finished"]) == (1, 1)
    assert own_code.configure(methods=methods, reuse=True).run() == 0
    assert "Runs of other code that are reused" in own_code.page()
    assert own_code.configure(methods=methods).run() == 1


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ({"name": "own_code:Scaled", "factr": 1}, "unexpected keyword argument 'factr'"),
        ({"name": "own_code:Scaled", "factor": "a"}, r"TypeError: .*own_code.py, line 7"),
        ({"name": "own_code:Gone"}, "no attribute 'Gone'"),
        ({"name": "own_code:PerRow"}, "must return one number"),
    ],
)
def test_a_fault_in_own_code_stops_before_any_training(own_code, loss, cause):
    own_code.configure(methods={"mine": {"loss": loss}}).run(fails=True)
    assert re.search(f"method 'mine' on data set 'toy': .*{cause}", own_code.output)
    assert not own_code.records()


def test_feature_vectors_train_too(project):
    images, labels = noisy_images(150)
    np.savez("toy.npz", x=images.mean((2, 3)) / 30 - 4, y=labels)
    project.configure({"methods": ["nll"]}, {"epochs": 30}).run()
    assert project.value("nll", "accuracy")[0] > 0.6


def test_a_vision_transformer_with_a_zero_head_learns_with_macso(project):
    vit = {"name": "timm/test_vit", "zero_head": True, "patch_size": 7, "depth": 2}
    recipe = {"optimizer": "adamw", "schedule": "cosine", "epochs": 4, "train_size": 1500}
    data = {"vit": {"base": "fashion-mini", "model": vit, "batch_size": 32, **recipe}}
    project.configure(
        {"datasets": ["vit"], "methods": ["mine"], "calibrators": []}, datasets=data
    ).run()
    assert project.value("mine", "accuracy")[0] > 0.5
