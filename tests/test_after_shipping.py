"""A shipped model's threshold, base rate and copies, and `macso score --model`."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score
from test_tables import patients
from typer.testing import CliRunner

import macso
from macso.cli import app
from macso.deploy.manifest import Manifest
from macso.system.errors import UserError

STORED = Path(__file__).with_name("stored")
pytestmark = pytest.mark.filterwarnings("ignore:Empty cells")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def scores(*arguments):
    return json.loads(command("score", *arguments, "--json"))


def stored(source="model-1", **changes):
    """Copy a stored model to the folder "model", change its manifest, and load it."""
    shutil.rmtree("model", ignore_errors=True)
    folder = Path(shutil.copytree(STORED / source, "model"))
    replace(Manifest.read(folder), **changes).save(folder)
    return macso.load(folder)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = patients(400, seed=5).rename_axis("id").reset_index()
    found.to_csv("new.csv", index=False)
    return found


@pytest.fixture
def model():
    """Return a model whose event is `ill`, which is its class 0."""
    return stored(class_shares=[0.5, 0.5], event=0, threshold=0.2)


def test_the_event_is_predicted_from_the_threshold(model, table):
    risks = model.predict_proba(table)[:, 0]
    expected = np.where(risks >= 0.2, "ill", "well").tolist()
    assert (model.event, model.threshold) == ("ill", 0.2) and ((risks > 0.2) & (risks < 0.5)).any()
    assert model.predict(table) == expected
    assert "0.2 or more" in command("predict", "model", "new.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv").prediction.tolist() == expected
    assert stored(event=0, threshold=float(risks.max())).predict(table).count("ill") == 1


def test_a_base_rate_multiplies_the_odds_before_the_threshold(model, table):
    plain, corrected = (model.predict_proba(table, base_rate=rate) for rate in (None, 0.1))
    np.testing.assert_allclose(corrected[:, 0] / corrected[:, 1], plain[:, 0] / plain[:, 1] / 9)
    assert model.predict(table, base_rate=0.1).count("ill") == (corrected[:, 0] >= 0.2).sum()
    for rate in ("0.1", "10%", "Well=0.9"):
        command("predict", "model", "new.csv", "--out", "out.csv", "--base-rate", rate)
        np.testing.assert_allclose(pd.read_csv("out.csv").prob_ill, corrected[:, 0])


def test_classes_without_a_base_rate_share_the_rest_as_in_training():
    model = stored("0.2.0-images/model", class_shares=[0.2, 0.2, 0.6])
    images = np.load(STORED / "0.2.0-images/dark.npz")["images"]
    # The new shares are 0.6, 0.1 and 0.3.
    expected = model.predict_proba(images) * [3, 0.5, 0.5]
    found = model.predict_proba(images, base_rate={0: 0.6})
    np.testing.assert_allclose(found, expected / expected.sum(1, keepdims=True))
    with pytest.raises(UserError, match="name the class of each base rate"):
        model.predict(images, base_rate=0.1)


@pytest.mark.parametrize(
    ("rates", "cause"),
    [
        (["2"], "such as 0.02 for 2%"),
        (["0"], "above 0"),
        (["nan"], "above 0"),
        (["rare"], "takes a share"),
        (["il=0.1"], "unknown class 'il'"),
        (["ill=0.1", "well=0.5"], "must sum to 1"),
        (["ill=0.1", "ILL=0.2"], "two base rates"),
        (["0.1", "well=0.9"], "once as a share"),
    ],
)
@pytest.mark.usefixtures("model")
def test_a_wrong_base_rate_is_explained(rates, cause):
    with pytest.raises(UserError, match=cause):
        command("predict", "model", "new.csv", "--out=o.csv", *(f"--base-rate={x}" for x in rates))


def test_an_older_model_has_no_base_rate(table):
    with pytest.raises(UserError, match="Export it again"):
        stored().predict(table, base_rate=0.1)


def test_a_saved_model_predicts_alike_and_loses_no_file(model, table, monkeypatch):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    Path("model/out.csv").write_text("not of the model")
    monkeypatch.chdir("mine")
    for _ in range(2):  # the second replaces the first
        model.save("../copy")
    monkeypatch.chdir("..")
    assert macso.load("copy").predict(table) == model.predict(table)
    assert not Path("copy/out.csv").exists()
    with pytest.raises(UserError, match="notes.txt"):
        model.save("mine")
    stored(event=1)
    with pytest.raises(UserError, match="changed or deleted after the model was loaded"):
        model.save("copy")
    assert macso.load("copy").event == "ill" and Path("mine/notes.txt").exists()


def test_a_model_is_scored_as_scikit_learn_scores_it(model, table):
    found, ill = scores("new.csv", "--model", "model"), table.label == "ill"
    risks, view, at = model.predict_proba(table)[:, 0], found["two_class"], found["at_threshold"]
    assert (view["event_name"], view["events"]) == ("ill", ill.sum())
    assert view["auroc"]["value"] == pytest.approx(roc_auc_score(ill, risks))
    assert found["nll"] == pytest.approx(log_loss(ill, risks))
    tn, fp, fn, tp = confusion_matrix(ill, risks >= 0.2).ravel()
    expected = {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "net_benefit": (tp - fp / 4) / 400,
    }
    assert {name: at[name]["value"] for name in expected} == pytest.approx(expected)
    text = command("score", "new.csv", "--model", "model", "--subgroups", "Town", "--plot", "a.svg")
    order = [text.index(x) for x in ("The event", "AUROC", "Sensitivity", "Town = Rome", "ECE")]
    assert order == sorted(order) and "--base-rate" not in text and Path("a.svg").exists()


@pytest.mark.usefixtures("model")
def test_the_output_of_predict_scores_as_the_model_does(table):
    low = table[table.age < 42].rename(columns={"label": "outcome"})
    low.assign(target=low.id, outcome=np.resize(["ill", "well", "well"], len(low))).to_csv("l.csv")
    kept = ("--keep=outcome", "--keep=town", "--keep=target")
    command("predict", "model", "l.csv", "--out", "out.csv", *kept)
    options = ("--label", "outcome", "--subgroups", "town")
    first, second = scores("out.csv", *options), scores("l.csv", "--model", "model", *options)
    assert first["nll"] == pytest.approx(second["nll"])
    for town, rows in low.groupby("town"):
        for found in (first, second):
            assert found["two_class"]["subgroups"]["town"][town]["rows"] == len(rows)


@pytest.mark.usefixtures("model")
def test_another_share_of_events_points_to_the_base_rate(table):
    rare = pd.concat([table[table.label == "ill"][:20], table[table.label == "well"][:180]])
    rare.to_csv("rare.csv", index=False)
    plain = scores("rare.csv", "--model", "model")
    assert "'ill' is 10.0%, not 50.0%" in plain["notes"][-1]
    assert plain["notes"][-1].endswith("--base-rate 0.1.")
    corrected = scores("rare.csv", "--model", "model", "--base-rate", "0.1")
    assert corrected["nll"] < plain["nll"] and "--base-rate" not in str(corrected["notes"])


@pytest.mark.usefixtures("model")
def test_one_class_gives_notes(table):
    table[table.label == "well"].to_csv("well.csv", index=False)
    found = scores("well.csv", "--model", "model", "--plot", "a.png")
    assert found["two_class"]["auroc"] is found["at_threshold"]["sensitivity"] is None
    assert "cannot be judged" in command("score", "well.csv", "--model", "model")


@pytest.mark.parametrize(
    ("label", "cause"),
    [("dead", "line 5: label is 'dead', which is none"), ("", "line 5: label is missing")],
)
@pytest.mark.usefixtures("model")
def test_a_wrong_label_names_its_line(table, label, cause):
    table.loc[3, "label"] = label
    table.to_csv("new.csv", index=False)
    with pytest.raises(UserError, match=f"new.csv: {cause}"):
        scores("new.csv", "--model", "model")
    table.drop(columns="label").to_csv("new.csv", index=False)
    with pytest.raises(UserError, match="no column 'label' with the true classes"):
        scores("new.csv", "--model", "model")


def test_copies_within_a_group_do_not_narrow_an_interval():
    inputs = stored("0.2.0-table/model").manifest.inputs
    grouped = replace(inputs, table=replace(inputs.table, group="patient"))
    stored("0.2.0-table/model", inputs=grouped)
    rows = pd.read_csv(STORED / "0.2.0-table/t.csv").drop_duplicates("patient")
    repeated, widths = pd.concat([rows] * 9), []
    for frame in (rows, repeated, repeated.drop(columns="patient")):
        frame.to_csv("t.csv", index=False)
        interval = scores("t.csv", "--model", "model")["two_class"]["observed"]
        widths.append(interval["high"] - interval["low"])
    assert widths[1] == pytest.approx(widths[0], rel=0.15) and widths[2] < widths[0] / 2.5


@pytest.mark.usefixtures("model")
def test_a_model_is_recalibrated_on_other_labelled_rows():
    patients(300, seed=6).to_csv("val.csv", index=False)
    found = scores("new.csv", "--model=model", "--val=val.csv", "--calibrators=sms", "--save=s.csv")
    assert scores("s.csv")["nll"] == pytest.approx(found["calibrated"]["sms"]["nll"])
    with pytest.raises(UserError, match="calibrators need other rows"):
        scores("new.csv", "--model=model", "--val=new.csv")


def test_images_take_their_labels_from_folders_or_an_array():
    model, file = stored("0.2.0-images/model"), STORED / "0.2.0-images/toy.npz"
    images, labels = np.load(file)["images"], np.load(file)["labels"]
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(f"images/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(f"images/{label}/{number}.png")
    for data in (file, "images"):
        found = scores(data, "--model", "model")
        assert found["nll"] == pytest.approx(log_loss(labels, model.predict_proba(images)))
    Path("images/2").rename("images/cat")
    with pytest.raises(UserError, match=r"the folder of cat/\d+.png is 'cat', which is none"):
        scores("images", "--model", "model")


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:Texts of which")
def test_texts_take_their_labels_from_their_table():
    model, file = stored("0.2.0-texts/model"), STORED / "0.2.0-texts/t.csv"
    expected = log_loss(pd.read_csv(file).stars, model.predict_proba(file))
    assert scores(file, "--model", "model")["nll"] == pytest.approx(expected)


STOPPED = """
import os, pathlib, signal
from macso.cli import main
from macso.deploy import model

def stop(*_):
    assert list(pathlib.Path("scratch").glob("tmp*"))
    os.kill(os.getpid(), signal.SIGTERM)

model._network_logits = stop
main()
"""


def test_sigterm_leaves_no_temporary_images():
    Path("scratch").mkdir()
    folder, variables = (
        STORED / "0.2.0-images",
        os.environ | {"TMPDIR": str(Path("scratch").resolve())},
    )
    arguments = "predict", folder / "model", folder / "dark.npz", "--out", "out.csv"
    process = subprocess.run([sys.executable, "-c", STOPPED, *arguments], env=variables)
    assert process.returncode == 128 + signal.SIGTERM and not list(Path("scratch").glob("tmp*"))
