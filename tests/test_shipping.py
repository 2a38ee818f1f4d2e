"""Which method is exported, on made-up predictions whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from macso.verdicts import shipping
from macso.verdicts.shipping import Contender, decide


@pytest.fixture
def method(tmp_path, monkeypatch):
    """Return a function that stores a method whose logits are the true logits plus noise."""
    record = SimpleNamespace(data=SimpleNamespace(counts={"train": [1, 1]}))
    monkeypatch.setattr(shipping.store, "record_of", lambda _: record)

    def store(name, val_noise, test_noise, draw=0, signal=2.0, offset=0.0, rows=1000):
        folders = {seed: [tmp_path / f"{name}-{draw}-{seed}"] for seed in range(3)}
        for seed, (folder,) in folders.items():
            arrays, own = {}, np.random.default_rng([draw, seed, *name.encode()])
            for number, (split, noise) in enumerate({"val": val_noise, "test": test_noise}.items()):
                rng = np.random.default_rng([draw, number])
                truth = signal * rng.normal(size=rows)
                arrays[f"{split}_labels"] = (rng.logistic(size=rows) < truth).astype(int)
                logit = truth + offset + noise * own.normal(size=rows)
                arrays[f"{split}_logits"] = np.column_stack([0 * logit, logit])
            folder.mkdir()
            np.savez(folder / "predictions.npz", **arrays)
        return Contender(name, name, name, name.startswith("sklearn"), folders)

    return store


def test_equal_methods_rarely_replace_the_baseline(method):
    labels = [
        decide([method(name, 1, 1, draw) for name in ("a", "nll", "b")], "nll", [], "none").label
        for draw in range(200)
    ]
    assert labels.count("nll") >= 0.93 * 200


def test_a_clear_gain_on_validation_rows_wins_whatever_the_test_rows_say(method):
    methods = [method("nll", 1.5, 1.5), method("on-val", 0, 3), method("on-test", 1.5, 0)]
    found = decide(methods, "nll", ["temperature"])
    assert found.label == "on-val" and "clearly below" in found.why_method


def test_a_wrong_base_rate_gets_a_calibrator_with_a_bias(method):
    assert decide([method("nll", 0, 0, offset=2)], "nll", ["temperature"]).calibrator == "bcts"


def test_a_reference_wins_only_beyond_the_noise(method):
    others = [
        method("sklearn-better", 0, 0),
        method("sklearn-same", 1, 1),
        method("sklearn-worse", 3, 3),
    ]
    rivals = decide([method("nll", 1, 1), *others], "nll", ["temperature"]).rivals
    assert [(r.wins, r.loses) for r in rivals] == [(True, False), (False, False), (False, True)]


@pytest.mark.parametrize(("signal", "expected"), [(0, True), (0.6, False)])
def test_only_a_model_of_noise_has_learnt_nothing(method, signal, expected):
    for draw in range(5):
        model = method("nll", 0.3, 0.3, draw, signal, rows=500)
        assert decide([model], "nll", ["temperature"], "temperature").learnt_nothing == expected
