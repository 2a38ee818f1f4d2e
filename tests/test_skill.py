"""Tests that a model which is no better than a constant guess is named, and never wins."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, log_loss

from macso.evaluation.constant_baseline import scores_to_beat

TIMID = """
import torch

class Flat(torch.nn.Module):
    def forward(self, logits, labels):
        return logits.square().mean()
"""


def test_the_scores_to_beat_are_those_of_the_better_constant():
    labels = np.repeat([0, 1], [90, 10])
    for train, p in (([97, 3], 0.03), ([1, 99], 0.5)):
        expected = log_loss(labels, [p] * 100), 2 * brier_score_loss(labels, [p] * 100)
        found = scores_to_beat(train, [90, 10])
        assert (found["nll"], found["brier"]) == pytest.approx(0.99 * np.array(expected))


def test_a_method_at_chance_is_named_first_and_is_neither_better_nor_bold(project):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 3
    np.savez("toy.npz", x=rng.normal(size=(3000, 3)) + np.eye(3)[y], y=y)
    Path("timid.py").write_text(TIMID)
    methods = {
        "flat": {"loss": "timid:Flat"},
        "smooth": {"loss": {"name": "label-smoothing", "alpha": 0.4}},
    }
    study = {"methods": ["smooth", "flat"], "seeds": 3, "calibrators": "temperature"}
    project.configure(study, {"epochs": 8, "lr": 0.1}, methods=methods).run()
    assert max(project.value("flat", "sce")) < min(project.value("smooth", "sce")) / 2
    first = re.search('"answer">(.*?)<p>No method', html.unescape(project.page()), re.DOTALL)[1]
    assert "flat" in first and "learnt nothing" in first and "smooth" not in first
    rows = [row for row in project.table("comparisons.csv") if row["method"] == "flat"]
    assert {row["verdict"] for row in rows} == {"worse", "unresolved"}
    assert any("learnt nothing" in row["reason"] for row in rows)
    lines = Path("results/tiny/tables/test.md").read_text().splitlines()
    assert "**" not in next(line for line in lines if line.startswith("| toy | flat"))


def test_a_sound_model_on_rare_positives_is_not_marked(project):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.03
    np.savez("toy.npz", x=rng.normal(size=(6000, 2)) + 0.9 * y[:, None], y=y)
    project.configure({"methods": "nll"}, {"epochs": 1, "batch_size": 16}).run()
    assert project.value("nll", "accuracy")[0] < 0.975 and "learnt nothing" not in project.page()
