"""Folds, early stopping, dropout and the encoding of a table's numbers."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import prepared_from
from safetensors.torch import load_file
from test_tables import patients, read

from macso.config.datasets import Dataset
from macso.config.parts import BUILT_IN, grid
from macso.data.features import Tabulator
from macso.data.formats import Columns
from macso.runs.folds import folds_of, splits_for
from macso.runs.spec import Part, Recipe, RunSpec
from macso.system.errors import UserError
from macso.training import checkpoint, run
from macso.training.build import Network
from macso.training.loop import Trainer

CPU = torch.device("cpu")
RECIPE = replace(Dataset(source="t.csv", epochs=3).recipe(rows=200), folds=3)
SPEC = RunSpec(
    grid("model", {"name": "table-mlp", "width": 8})[0].part,
    RECIPE,
    Part("macso.losses.nll:NLLLoss"),
)


def changed(**settings):
    return replace(SPEC, recipe=replace(RECIPE, **settings))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return read(tmp_path_factory.mktemp("table"), patients())


def test_each_row_is_held_out_once_with_its_group_and_rare_events_are_spread(tmp_path):
    rows = patients(500).assign(patient=np.arange(500) // 5, label="well")
    rows.loc[np.arange(2, 500, 40), "label"] = "ill"
    data, spec = read(tmp_path, rows, group="patient"), changed(folds=5)
    whole = splits_for(spec, data)
    folds = folds_of(spec, data, whole)
    held = np.concatenate([fold.val.places for fold in folds])
    assert sorted([*held, *whole.test.places]) == list(range(500))
    for train, val, test in folds:
        assert len(train.places) + len(val.places) + len(test.places) == 500
        assert not {*train.places // 5} & {*val.places // 5, *test.places // 5}
    assert np.ptp([np.sum(fold.val.labels == 0) for fold in folds]) <= 1
    other = replace(spec, seed=1)
    assert set(folds_of(other, data, whole)[0].val.places) != set(folds[0].val.places)


def test_with_a_time_every_fold_validates_on_the_latest_rows(tmp_path):
    days = pd.date_range("2020-01-01", periods=200).strftime("%Y-%m-%d")
    data = read(tmp_path, patients().assign(day=days), time="day")
    for train, val, test in folds_of(SPEC, data, splits_for(SPEC, data)):
        assert train.places.max() < val.places.min() <= val.places.max() < test.places.min()
    run.train(SPEC, data, tmp_path / "run", CPU)
    weights = load_file(tmp_path / "run/weights.safetensors")
    assert not torch.equal(weights["0.1.weight"], weights["1.1.weight"])


def test_a_run_stores_out_of_fold_logits_and_the_mean_of_the_test_logits(table, tmp_path):
    record = run.train(SPEC, table, tmp_path, CPU)
    stored, weights = (
        np.load(tmp_path / "predictions.npz"),
        load_file(tmp_path / "weights.safetensors"),
    )
    whole, network, of_test = splits_for(SPEC, table), Network(SPEC, table, None).eval(), []
    for number, (_, val, test) in enumerate(folds_of(SPEC, table, whole)):
        own = {name[2:]: x for name, x in weights.items() if name.startswith(f"{number}.")}
        network.model.load_state_dict(own)
        val_logits, test_logits = (
            network(torch.tensor(r.inputs[r.places])).detach() for r in (val, test)
        )
        held = np.isin(whole.val.places, val.places)
        np.testing.assert_allclose(stored["val_logits"][held], val_logits, atol=1e-5)
        of_test.append(test_logits)
    np.testing.assert_allclose(stored["test_logits"], np.mean(of_test, 0), atol=1e-5)
    assert record.data.rows("val") == 160 and record.data.out_of_fold
    assert not list(tmp_path.glob("fold-*"))


def test_no_test_row_influences_a_fold_or_a_quantile(tmp_path):
    found = []
    for name, test in (
        ("a", patients(50, 1)),
        ("b", patients(80, 2).assign(age=900.0, town="Bern")),
    ):
        (folder := tmp_path / name).mkdir()
        patients().to_csv(folder / "train.csv", index=False)
        test.to_csv(folder / "test.csv", index=False)
        data = prepared_from(tmp_path / "data", "table", folder, table=Columns())
        run.train(SPEC, data, folder / "run", CPU)
        logits = np.load(folder / "run/predictions.npz")["val_logits"].tobytes()
        found.append((logits, (folder / "run/weights.safetensors").read_bytes()))
    assert found[0] == found[1]


def test_a_run_that_is_stopped_in_a_later_fold_resumes_exactly(table, tmp_path, monkeypatch):
    def save_then_stop(folder, state, save=checkpoint.save):
        save(folder, state)
        if folder.name == "fold-2" and state["trainer"]["epoch"] == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(checkpoint, "save", save_then_stop)
        run.train(SPEC, table, tmp_path / "stopped", CPU)
    found = []
    for folder in (tmp_path / "stopped", tmp_path / "alone"):
        run.train(SPEC, table, folder, CPU)
        losses = [row["loss"] for row in json.loads((folder / "history.json").read_text())]
        found.append((losses, (folder / "weights.safetensors").read_bytes()))
    assert found[0] == found[1] and len(found[0][0]) == 9


def test_patience_stops_that_many_epochs_after_the_best(table, tmp_path):
    record = run.train(
        changed(epochs=200, patience=3, keep="nll", folds=None), table, tmp_path, CPU
    )
    nlls = [row["val_nll"] for row in json.loads((tmp_path / "history.json").read_text())]
    assert record.epoch == np.argmin(nlls) + 1 and len(nlls) == record.epoch + 3


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("role", "name"),
    [
        (role, name)
        for role in BUILT_IN
        if role not in ("model", "predictor")
        for name in BUILT_IN[role]
        if name != "cutmix"
    ],
)
def test_the_table_recipe_works_with_every_loss_and_algorithm(table, tmp_path, role, name):
    (point,) = grid(role, {"name": name})
    spec = replace(changed(folds=2, epochs=10, patience=5), **{role: point.part}, beta=point.beta)
    record = run.train(spec, table, tmp_path, CPU)
    stored = np.load(tmp_path / "predictions.npz")
    assert record.status == "finished"
    assert np.mean(stored["val_logits"].argmax(1) == stored["val_labels"]) > 0.65


def test_dropout_acts_only_in_training_and_needs_a_network_that_takes_it(table):
    for name in ("mlp", "table-mlp"):
        spec = replace(changed(dropout=0.5), model=grid("model", {"name": name})[0].part)
        trainer = Trainer(spec, table, CPU)
        network, rows = trainer.network, next(trainer.start_epoch())[0]
        assert not torch.equal(network(rows), network(rows))
        assert torch.equal(network.eval()(rows), network(rows))
    with pytest.raises(UserError, match="dropout does not apply to macso.models.linear"):
        Trainer(replace(SPEC, model=Part("macso.models.linear:linear")), table, CPU)


def test_robust_scaling_and_ramps_follow_their_formulas(tmp_path):
    """The numbers 0 to 8 have the quartiles 2, 4 and 6."""
    data = read(tmp_path, pd.DataFrame({"x": np.arange(9) + 0.0, "label": list("ababababa")}))
    encode = Tabulator.fitted(data.rows("train"), data.table.columns, robust=True, ramps=2)
    z = (7 - 4) / (4 / 1.35)
    first_mean, second_mean = (0.25 + 0.5 + 0.75 + 5) / 9, (0.25 + 0.5 + 0.75 + 1) / 9
    expected = [
        [z / np.sqrt(1 + (z / 3) ** 2), 1 - first_mean, 0.75 - second_mean],
        [0, 1 - first_mean, -second_mean],  # A missing number counts as the median.
        [3, 1 - first_mean, 1 - second_mean],
    ]
    np.testing.assert_allclose(encode(torch.tensor([[7], [np.nan], [1e30]])), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"optimizer": "adamw", "folds": 5, "epochs": 60, "batch_size": 64, "patience": 20}),
        ({"momentum": 0.5}, {"optimizer": "sgd", "lr": Recipe.lr, "weight_decay": 5e-4}),
        ({"optimizer": "adam"}, {"lr": 1e-3}),
        ({"milestones": [20]}, {"schedule": "step", "milestones": (20,)}),
        ({"epochs": 2}, {"warmup": None}),
        ({"keep": "last"}, {"patience": None}),
        ({"val_share": 0.3}, {"folds": None}),
        ({"model": {"name": "linear"}}, {"dropout": None}),
    ],
)
def test_a_tables_defaults_give_way_to_its_settings(given, expected):
    assert expected.items() <= vars(Dataset(source="t.csv", **given).recipe(rows=1300)).items()


def test_a_large_table_gets_fewer_epochs_and_larger_batches():
    recipe = Dataset(source="t.csv").recipe(rows=10**6)
    assert (recipe.epochs, recipe.batch_size) == (10, 1024)
