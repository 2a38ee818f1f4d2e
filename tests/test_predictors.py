"""Predictors: their formulas, their contract, and their place in a study."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from test_export import assert_close, command, shipped, through_onnx
from test_tables import patients
from torch import nn

import macso
from macso.config.parts import BUILT_IN, grid
from macso.data.batches import Batches
from macso.data.obtain import obtain
from macso.runs import store
from macso.runs.folds import splits_for
from macso.runs.spec import Part, Recipe, RunSpec
from macso.stages.train import train
from macso.study.status import headline
from macso.system.errors import UserError
from macso.training.build import Network
from macso.training.predicting import checked_logits, fit_one
from macso.training.predictors.base import Trained
from macso.training.predictors.laplace import Laplace
from macso.training.trial import try_out

RECIPE = Recipe(crop=1, flip=True, dropout=0.3)
SPEC = RunSpec(Part("macso.models.mlp:mlp", {"width": 6}), RECIPE, Part("macso.losses.nll:NLLLoss"))


def fitted(data, name, recipe=RECIPE, **settings):
    """Return an untrained network with a fitted predictor, and the test rows."""
    spec = replace(
        SPEC, recipe=recipe, predictor=grid("predictor", {"name": name, **settings})[0].part
    )
    torch.manual_seed(0)
    network, rows = Network(spec, data, None), splits_for(spec, data)
    return fit_one(spec, network, network.model, 0, rows, 3), Batches(
        rows.test, torch.device("cpu")
    )


def all_of(batches):
    return torch.tensor(batches.rows.inputs[batches.rows.places])


@pytest.mark.parametrize("name", BUILT_IN["predictor"])
@torch.no_grad()
def test_a_predictor_is_seeded_ignores_the_batch_and_leaves_the_network_alone(prepared, name):
    (module, test), (again, _) = fitted(prepared, name), fitted(prepared, name)
    images = all_of(test)
    plain, logits = module.network(images), module(images)
    assert torch.equal(logits, again(images)) and torch.equal(plain, module.network(images))
    torch.testing.assert_close(module(images[7:8]), logits[7:8])
    assert not torch.allclose(logits.softmax(1), plain.softmax(1), atol=1e-4)


@torch.no_grad()
def test_with_mirroring_alone_tta_averages_two_passes(prepared):
    module, test = fitted(prepared, "tta", replace(RECIPE, crop=0))
    images, (logits, passes) = all_of(test), checked_logits(module, test, 3)
    expected = (module.network(images).softmax(1) + module.network(images.flip(2)).softmax(1)) / 2
    assert_close(np.exp(logits), expected)
    assert passes == 2 and checked_logits(*fitted(prepared, "tta", views=5), 3)[1] == 5


@torch.no_grad()
def test_mc_dropout_tends_to_the_mean_under_torchs_own_dropout(prepared):
    module, test = fitted(prepared, "mc-dropout", passes=1500)
    module.network.model[-1].weight.mul_(8)
    images = all_of(test)[:3]
    plain, ours = module.network(images).softmax(1), module(images).softmax(1)
    theirs = (
        module.network.train()(images.repeat(20_000, 1, 1, 1)).softmax(1).view(-1, 3, 3).mean(0)
    )
    assert (ours - theirs).abs().max() < 0.015 < (plain - theirs).abs().max()


def small_problem():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 3)).requires_grad_(False)
    model[2].weight.mul_(4)
    return Trained(nn.Identity(), model), torch.randn(40, 5), torch.randint(3, (40,))


class Listed(list):
    def __len__(self):
        return sum(len(labels) for _, labels in self)


def laplace(network, x, y, **settings):
    predictor = Laplace(**settings)
    predictor.fit(network, Listed(zip(x.split(16), y.split(16), strict=True)), None)
    return predictor(network, x)


def explicit(network, x, y, curvature):
    """Return the last layer's weights and features, and the Hessian that autograd gives."""
    features = nn.functional.pad(network.model[:2](x), (0, 1), value=1).double()
    weights = torch.cat([network.model[2].weight, network.model[2].bias[:, None]], 1).double()

    def loss(flat):
        return nn.functional.cross_entropy(features @ flat.view(3, 5).T, y, reduction="sum")

    hessian = torch.autograd.functional.hessian(loss, weights.flatten())
    if curvature == "kronecker":  # The block of the biases is the sum of diag p - p p'.
        hessian = torch.kron(hessian[4::5, 4::5].contiguous() / len(x), features.T @ features)
    return weights, features, hessian


@pytest.mark.parametrize("curvature", ["full", "kronecker"])
@pytest.mark.parametrize("prior", [0.3, 0])
def test_laplace_agrees_with_an_explicit_hessian(curvature, prior):
    network, x, y = small_problem()
    weights, features, hessian = explicit(network, x, y, curvature)

    def log_evidence(tau):
        log_ratio = 15 * math.log(tau) - torch.logdet(hessian + tau * torch.eye(15))
        return log_ratio - tau * weights.square().sum()

    tau = prior or max(np.geomspace(0.01, 100, 3000), key=log_evidence)
    covariance = torch.linalg.inv(hessian + tau * torch.eye(15))
    jacobians = torch.stack([torch.kron(torch.eye(3), row[None]) for row in features])
    variances = (jacobians @ covariance @ jacobians.mT).diagonal(dim1=1, dim2=2)
    expected = (features @ weights.T / (1 + math.pi * variances / 8).sqrt()).softmax(1)
    found = laplace(network, x, y, prior=prior, curvature=curvature).softmax(1)
    assert_close(found, expected, 1e-5 if prior else 5e-4)


@pytest.mark.parametrize("curvature", ["full", "kronecker"])
def test_laplace_tends_to_the_plain_softmax_as_its_prior_tightens(curvature):
    network, x, y = small_problem()
    found = (laplace(network, x, y, prior=10.0**n, curvature=curvature) for n in (0, 2, 4, 8))
    gaps = [(logits.softmax(1) - network(x).softmax(1)).abs().max().item() for logits in found]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0.01 and gaps[-1] < 1e-6


@pytest.mark.parametrize(("name", "cause"), [("mc-dropout", "needs dropout"), ("tta", "are off")])
def test_a_predictor_that_cannot_apply_is_refused_by_the_plan(project, name, cause):
    with pytest.raises(UserError, match=f"methods.{name}: on toy: {name} .*{cause}"):
        project.configure({"methods": ["nll", name]}).plan()


def pooled(num_classes):
    return nn.Sequential(nn.Conv2d(3, num_classes, 8), nn.Flatten())


class Probabilities:
    def __call__(self, network, inputs):
        return network(inputs).softmax(1)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (BUILT_IN["predictor"]["mc-dropout"][0], "needs a network with a torch.nn.Dropout"),
        (BUILT_IN["predictor"]["laplace"][0], "ends in a torch.nn.Linear"),
        ("test_predictors:Probabilities", "gave probabilities"),
    ],
)
def test_on_a_users_code_the_trial_refuses_it(prepared, target, cause):
    spec = replace(
        SPEC, model=Part("test_predictors:pooled"), recipe=Recipe(), predictor=Part(target)
    )
    with pytest.raises(UserError, match=cause):
        try_out(spec, prepared, None)


OWN = """
import torch

class Cooled(torch.nn.Module):
    def __init__(self, by):
        super().__init__()
        self.by = by

    def fit(self, network, train, val):
        assert len(train) > sum(len(labels) for _, labels in val) == 12

    def forward(self, network, inputs):
        return (network(inputs) + network(inputs)) / 2 / self.by
"""


def test_a_predictor_added_to_a_finished_study_trains_nothing(project):
    Path("own.py").write_text(OWN)
    images = np.load("toy.npz")
    np.savez("dark.npz", images=images["images"] // 2, labels=images["labels"])
    toy, study = (
        {"epochs": 12, "shifts": {"dark": "dark.npz"}},
        {"seeds": 3, "calibrators": ["temperature"]},
    )
    methods = {"mine": {"loss": {"name": "focal", "gamma": [0, 5]}, "penalty": None}}
    assert project.configure(study | {"methods": ["mine"]}, toy, methods=methods).run() == 5
    methods["cooled"] = {"base": "mine", "predictor": {"name": "own:Cooled", "by": [1, -1]}}
    project.configure(study | {"methods": ["mine", "cooled"]}, toy, methods=methods)
    assert "needs 0 trainings (of 5), 9 runs of a predictor" in headline(project.progress())
    assert project.run() == 0 and not project.progress().is_unfinished

    # The search keeps `by: 1`, which changes no logit on any split.
    scores = {"mine": [], "cooled": []}
    for row in project.table("metrics.csv"):
        scores[row["method"]].append((row["split"], row["metric"], row["value"]))
    assert scores["cooled"] == scores["mine"] and "shift" in {row[0] for row in scores["mine"]}
    assert [row["Passes"] for row in project.table("tables/overview.csv")] == ["1", "2"]
    with pytest.raises(UserError, match="could be stored only as a pickle"):
        command("export", "mine.yaml", "--out", "model", "--method", "cooled")

    Path("own.py").write_text(OWN.replace("/ 2 /", "/ 3 /"))
    progress = project.configure(
        study | {"methods": ["mine", "cooled"]}, toy, methods=methods
    ).progress()
    assert (len(progress.left), progress.predictions_left) == (0, 9)


def test_a_predictor_alone_trains_its_base_and_exports(project):
    both = {"both": {"predictor": {"name": "tta", "views": 3}, "ensemble": 2}}
    project.configure({"methods": ["both"]}, {"flip": True, "crop": 1}, methods=both)
    places, probs = shipped(project, "--onnx")
    images = np.load("toy.npz")["images"][places]
    assert_close(macso.load("elsewhere").predict_proba(images), probs)
    assert_close(through_onnx(images=images), probs, 1e-4)


@pytest.mark.parametrize("name", ["laplace", pytest.param("mc-dropout", marks=pytest.mark.slow)])
def test_a_table_model_exports_with_a_predictor_on_each_fold(project, name):
    patients().to_csv("t.csv", index=False)
    toy = {"source": "t.csv", "folds": 2, "epochs": 4}
    project.configure({"methods": [name], "references": False}, toy)
    places, probs = shipped(project, "--onnx")
    assert_close(macso.load("elsewhere").predict_proba("t.csv")[places], probs)
    towns = json.loads(Path("elsewhere/model.json").read_text())["inputs"]["table"]["columns"][1]
    rows = patients().assign(town=lambda t: t.town.map(towns["categories"].index))
    rows = rows[["age", "town", "weight"]].to_numpy(np.float32)[places]
    assert_close(through_onnx(rows=rows), probs, 1e-4)


@pytest.mark.heavy
def test_a_network_that_is_trained_again_gets_its_predictor_again(project):
    project.configure({"methods": ["laplace"]})
    (run,) = project.plan().experiments[0].first_runs
    machine = project.launch().listing.machine
    obtain(project.plan().experiments[0].source)
    train([run], ["nll"], machine, Path("summary.json"))
    before = store.record_of(run.folder).ended
    (run.trained.folder / store.RECORD).unlink()
    assert project.progress().predictions_left == 1
    train([run], ["nll"], machine, Path("summary.json"))
    assert store.record_of(run.folder).ended > before
