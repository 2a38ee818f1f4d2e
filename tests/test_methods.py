"""Whole studies with ensembles, recipes, algorithms, OOD sets, and a user's own scores."""

import html
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import noisy_images
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import log_loss, roc_auc_score
from studies import ROOT

from macso.config.layers import stack
from macso.config.merge import Config
from macso.posthoc import TemperatureScaling
from macso.study.plan import Plan
from macso.system.errors import UserError

OWN = """
import numpy as np

class Flattened:
    def fit(self, logits, labels):
        self.share = np.mean(logits.argmax(1) != labels)

    def predict_proba(self, logits):
        p = np.exp(logits - logits.max(1, keepdims=True))
        return (1 - self.share) * p / p.sum(1, keepdims=True) + self.share / p.shape[1]

def sureness(probs, labels):
    return probs.max(1).mean()
"""


def scores(project, **where):
    rows = pd.read_csv(project.folder / "results/tiny/metrics.csv")
    return rows[(rows[list(where)] == pd.Series(where)).all(axis=1)].value.tolist()


def selected(project, method):
    return project.progress().selections["toy", method, ""].by_seed


def test_an_ensemble_pools_its_own_members_and_is_then_calibrated(project):
    methods = {
        "mine": {"penalty": {"beta": [1, 5]}},
        "one": {"base": "mine", "ensemble": 1},
        "three": {"base": "mine", "ensemble": 3},
    }
    study = {"methods": ["mine", "one", "three"], "seeds": 3}
    project.configure(study, {"shifts": {"same": "toy.npz"}, "val_share": 0.3}, methods=methods)
    assert len(project.progress().left) == project.run() == 2 * 2 + 1 + 3 * 2
    assert scores(project, method="one") == scores(project, method="mine")
    ensembles = selected(project, "three")
    assert [runs[:1] for runs in ensembles.values()] == list(selected(project, "mine").values())
    assert len({run.folder for runs in ensembles.values() for run in runs}) == 9

    members = [np.load(run.folder / "predictions.npz") for run in ensembles[2]]
    val, test = (
        np.mean([softmax(m[f"{split}_logits"].astype(float), 1) for m in members], 0)
        for split in ("val", "test")
    )
    scaled = TemperatureScaling().fit(np.log(val), members[1]["val_labels"])
    for calibrator, probs in (("none", test), ("temperature", scaled.predict_proba(np.log(test)))):
        found = scores(
            project, method="three", seed=2, metric="nll", split="test", calibrator=calibrator
        )
        assert found == pytest.approx([log_loss(members[0]["test_labels"], probs)])
    shifted = scores(project, metric="nll", split="shift", calibrator="none", seed=2)
    assert shifted[0] == shifted[1] != shifted[2]

    cost = pd.read_csv("results/tiny/tables/overview.csv", index_col="Method")
    logs = [
        json.loads((runs[0].folder / "history.json").read_text()) for runs in ensembles.values()
    ]
    fastest = [min(row["seconds"] for row in epoch) for epoch in zip(*logs, strict=True)]
    assert cost.Passes.tolist() == [1, 1, 3]
    assert cost["Training (s)"]["three"] == pytest.approx(3 * sum(fastest), rel=1e-4)
    shutil.rmtree(ensembles[0][2].folder)
    assert project.run() == 1


def test_a_method_searches_the_recipe_and_is_compared_with_the_rest(project):
    recipe = {"weight_decay": [5e-4, 5], "model": [{"width": 8}, "cnn"], "milestones": [1]}
    project.configure(
        {"seeds": 2},
        {"milestones": [1]},
        methods={"mine": {"loss": "nll", "penalty": None, "recipe": recipe}},
    )
    assert project.run() == 2 * 4  # one point of the grid is the baseline's run
    chosen = project.table("tables/selection.csv")[1]
    assert chosen["Selected"].startswith("weight_decay 0.0005, model ")
    assert chosen["Notes"].startswith("at the grid's edge: weight_decay")
    assert ("mine", "nll") in {
        (r["method"], r["baseline"]) for r in project.table("comparisons.csv")
    }


def test_a_method_may_have_its_own_rule_of_selection(project):
    own = {"mine": {"loss": {"name": "logit-norm", "tau": [0.04, 1]}, "select": "scaled-nll"}}
    project.configure(methods=own).run()
    (run,), row = selected(project, "mine")[0], project.table("tables/selection.csv")[1]
    stored = np.load(run.folder / "predictions.npz")
    val = stored["val_logits"], stored["val_labels"]
    expected = log_loss(val[1], TemperatureScaling().fit(*val).predict_proba(val[0]))
    assert float(row["Validation NLL"]) == pytest.approx(expected, abs=1e-5)
    assert "its score is scaled-nll" in row["Notes"]


def test_ood_sets_a_long_tail_and_a_users_metric_and_calibrator(project):
    Path("own.py").write_text(OWN)
    stripes = np.zeros((20, 5, 5), np.uint8)
    stripes[:, :, 0] = np.arange(20)[:, None] * 10
    np.savez("stripes.npz", images=stripes)
    np.savez("other.npz", **dict(zip("xy", noisy_images(60, size=6, channels=1), strict=True)))
    for number, image in enumerate(stripes):
        Path(f"stripes/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"stripes/{number % 2}/{number}.png")
    images, labels = noisy_images(900)
    np.savez("toy.npz", images=images, labels=labels)
    sets = {"arrays": "stripes.npz", "folder": "stripes", "lent": {"dataset": "other"}}
    study = {
        "seeds": 3,
        "calibrators": ["temperature", "own:Flattened"],
        "metrics": {"name": "own:sureness", "better": "higher"},
    }
    toy = {"ood": sets, "imbalance": 8, "val_share": 0.3}
    project.configure(study, toy, datasets={"other": {"source": "other.npz"}}).run()

    first = {"method": "nll", "seed": 0, "calibrator": "none"}
    stored = np.load(selected(project, "nll")[0][0].folder / "predictions.npz")
    probs, labels = softmax(stored["test_logits"].astype(float), 1), stored["test_labels"]
    right = probs.argmax(1) == labels
    assert scores(project, **first, metric="rare_accuracy") == pytest.approx(
        [right[labels == 2].mean()]
    )
    assert scores(project, **first, metric="frequent_accuracy") == pytest.approx(
        [right[labels < 2].mean()]
    )
    assert scores(project, **first, metric="own:sureness", split="test") == pytest.approx(
        [probs.max(1).mean()]
    )
    arrays, folder, lent = scores(project, **first, metric="ood_auroc")
    assert arrays == folder != lent

    rows = pd.read_csv("results/tiny/comparisons.csv").query("method == 'mine'")
    assert rows.p.notna().all() and "own:Flattened" in set(rows.calibrator)
    assert set(rows.query("split == 'ood'").metric) == {"ood_auroc", "fpr95"}
    assert {"own:sureness", "rare_ece", "aurc"} <= set(rows.query("split == 'test'").metric)
    table = project.table("tables/ood.csv")[0]
    each = [float(table[f"{name} OOD AUROC (%)"]) for name in sets]
    assert float(table["Mean OOD AUROC (%)"]) == pytest.approx(np.mean(each), rel=1e-4)
    for name in ("tails", "own-metrics", "test-flattened", "failures"):
        assert project.table(f"tables/{name}.csv")
    assert not Path("results/tiny/tables/shift.csv").exists()
    assert "Validation and test have different class shares" in html.unescape(project.page())

    Path("own.py").write_text(OWN.replace("probs.max(1).mean()", "probs.min(1).mean()"))
    assert project.run() == 0
    assert scores(project, **first, metric="own:sureness", split="test") == pytest.approx(
        [probs.min(1).mean()]
    )


def test_a_broken_calibrator_stops_before_any_training(project):
    Path("broken.py").write_text(OWN.replace("(1 - self.share) * p", "9 * p"))
    assert project.configure({"calibrators": "broken:Flattened"}).run(fails=True) == 0
    assert (
        "Error: broken:Flattened: ValueError: row 0 of the probabilities sums to" in project.output
    )


@pytest.mark.parametrize(
    ("mine", "study", "toy", "cause"),
    [
        ({"algorithm": "mixup"}, {}, {}, "methods.mine: on toy: macso follows each sample"),
        ({"algorithm": "cutmix", "penalty": "crl"}, {}, {}, "crl follows each sample"),
        ({}, {"methods": "mixup", "datasets": "20newsgroups"}, {}, "cannot mix texts"),
        ({}, {"methods": "cutmix"}, {"source": "features.npz"}, "these are feature vectors"),
        ({"algorithm": "swa"}, {}, {}, "'swa' is an average, not an algorithm"),
        ({"average": "own:Mean"}, {}, {}, "unknown average"),
        ({"recipe": {"weight_decai": 1}}, {}, {}, "mine.recipe: unknown setting.*'weight_decay'"),
        ({"recipe": {"lr": [0.1, -1]}}, {}, {}, "methods.mine.recipe.lr: should be greater than 0"),
        ({"recipe": {"optimizer": "adam", "nesterov": True}}, {}, {}, "nesterov applies to sgd"),
        ({"recipe": {"warmup": 2}}, {}, {}, "must end within the 2"),
        ({"recipe": {"lr": list(range(1, 300)), "clip": list(range(1, 900))}}, {}, {}, "the limit"),
        ({"ensemble": 0}, {}, {}, "ensemble"),
        ({}, {"metrics": "own:sureness"}, {}, "say which way is better"),
        ({}, {"calibrators": "absent:Scaling"}, {}, "calibrators: found no module 'absent'"),
        ({}, {}, {"ood": {"same": {"dataset": "toy"}}}, "nothing in it is unfamiliar"),
        ({}, {}, {"ood": {"digits": {"dataset": "svnh"}}}, "Did you mean 'svhn'"),
        ({}, {}, {"ood": {"digits": {"datset": "svhn"}}}, "Did you mean 'dataset'"),
    ],
)
def test_what_has_no_meaning_is_refused_at_planning(project, mine, study, toy, cause):
    np.savez("features.npz", x=np.eye(9), y=np.arange(9) % 2)
    with pytest.raises(UserError, match=cause):
        project.configure(study, toy, methods={"mine": mine}).plan()


@pytest.mark.parametrize(("classes", "expected"), [(300, "sms"), (301, "svs")])
def test_the_usual_calibrators_follow_the_number_of_classes(project, classes, expected):
    np.savez("toy.npz", x=np.eye(classes), y=np.arange(classes))
    assert project.plan().scoring.calibrators == ("temperature", expected)


def test_modern_has_every_rival_and_the_paper_keeps_dirichlet():
    modern, paper = (Plan(Config(stack(name, [], {}))) for name in ("modern", "paper-fast"))
    specs = [one.first.spec for e in modern.experiments for one in e.candidates]
    built = {part.target.rpartition(":")[2] for spec in specs for part in spec.parts}
    assert built >= {"Mixup", "RegMixup", "CutMix", "SAM", "EMA", "SWA", "CRLLoss", "CALSLoss"}
    assert built >= {"LogitNormLoss", "ConfidencePenaltyLoss"}
    assert paper.scoring.calibrators == ("temperature", "sms", "dirichlet")


def test_the_example_compares_an_own_algorithm_with_its_rivals(project):
    shutil.copytree(ROOT / "examples/own_algorithm", project.folder, dirs_exist_ok=True)
    assert all(
        len(Path(f).read_text().splitlines()) <= 20 for f in ("adversarial.py", "study.yaml")
    )
    runpy.run_path("draw_scribbles.py")
    project.file = project.folder / "study.yaml"
    project.options = {
        "studies": {"rivals": {"seeds": 1, "grids": {"mixup.alpha": 0.2, "swa.rate": 0.5}}},
        "datasets": {"clothes": {"epochs": 3}},
    }
    assert project.run() == 1 + 2 + 1 + 1 + 3
    assert (
        min(float(row["Accuracy (%)"]) for row in project.table("tables/test.csv", "rivals")) > 70
    )
    rows = pd.read_csv("results/rivals/comparisons.csv").query(
        "method == 'mine' and split == 'ood'"
    )
    assert set(rows.baseline) == {"nll", "mixup", "swa", "ensemble"}
    assert Path("results/rivals/figures/risk-coverage-clothes.png").stat().st_size > 30_000


def test_score_and_compare_take_ood_files_and_a_users_metric(project):
    import test_compare

    Path("own.py").write_text(OWN)
    for method, make, scale in (("nll", test_compare.sharp, 6), ("wary", test_compare.sharp, 1)):
        test_compare.save(Path("all"), method, make, seeds=range(3))
        for seed in range(3):
            logits = scale * np.random.default_rng(seed).normal(size=(500, 3))
            table = pd.DataFrame(logits, columns=[f"logit_{k}" for k in range(3)])
            table.to_csv(f"all/{method}/seed_{seed}/OOD-noise.csv", index=False)
    folder = Path("all/wary/seed_2")
    options = ["--ood", folder / "OOD-noise.csv", "--val", folder / "val.npz", "--json"]
    options += ["--calibrators", "svs,own:Flattened", "--metrics", "own:sureness"]
    found = json.loads(project.macso("score", folder / "test.npz", *options))
    test = softmax(np.load(folder / "test.npz")["logits"], 1).max(1)
    both = np.concatenate([test, softmax(logits, 1).max(1)])
    assert found["ood_auroc"] == pytest.approx(
        roc_auc_score(np.arange(len(both)) < len(test), both)
    )
    assert found["own:sureness"] == pytest.approx(test.mean())
    assert list(found["calibrated"]) == ["svs", "own:Flattened"]

    assert "on OOD inputs by wary (in OOD AUROC and FPR95)" in test_compare.compared(Path("all"))
    (folder / "OOD-noise.csv").unlink()
    with pytest.raises(UserError, match="no predictions on the OOD set 'noise'"):
        test_compare.compared(Path("all"))
