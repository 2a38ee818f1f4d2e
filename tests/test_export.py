"""Exported models give the study's own calibrated probabilities, with the study gone."""

import json
import shutil
from pathlib import Path

import archives
import encoders
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import test_encoders
from studies import ROOT
from test_tables import patients
from typer.testing import CliRunner

import macso
from macso.cli import app
from macso.data.prepared import Prepared
from macso.data.splits import fixed_split
from macso.deploy.choice import choose
from macso.errors import UserError
from macso.evaluation.scores import calibrated
from macso.evaluation.stored import predictions

NETWORK = """import torch

def build(num_classes):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, num_classes))
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def shipped(project, *options, calibrator="temperature"):
    """Leaves nothing but the model, elsewhere. Returns the test rows, and their probabilities."""
    project.run()
    command("export", "mine.yaml", "--out", "model", "--calibrator", calibrator, *options)
    progress = project.progress()
    choice, scoring = choose(progress, None, None, calibrator), progress.plan.scoring
    folders = [run.folder for run in choice.runs]
    probs = calibrated(predictions(*folders)[1], calibrator, scoring.fitted(*folders)).probs
    assert np.abs(probs - predictions(*folders)[1].probs).max() > 1e-4
    places = fixed_split(Prepared.open(choice.experiment.source.folder))[1].places
    Path("model").rename("elsewhere")
    for name in ("results", "data", "bert", "net"):
        shutil.rmtree(name, ignore_errors=True)
    return places, probs


def through_onnx(**inputs):
    return onnxruntime.InferenceSession("elsewhere/model.onnx").run(["probabilities"], inputs)[0]


def assert_close(found, expected, within=1e-5):
    np.testing.assert_allclose(found, expected, atol=within, rtol=0)


def test_an_ensemble_on_images(project):
    three = {"three": {"loss": "focal", "ensemble": 3}}
    project.configure({"methods": ["three"]}, {"model": "resnet8"}, methods=three)
    places, probs = shipped(project, "--onnx")
    images = np.load("toy.npz")["images"][places]
    assert_close(macso.load("elsewhere").predict_proba(images), probs)
    assert_close(through_onnx(images=images), probs, 1e-4)
    names = {path.name for path in Path("elsewhere").iterdir()}
    assert names == {"README.md", "model.json", "model.onnx", "weights.safetensors"}


@pytest.mark.filterwarnings("ignore:Empty cells")
def test_a_table(project):
    (table := patients(900)).to_csv("t.csv", index=False)
    project.configure(toy={"source": "t.csv"})
    places, probs = shipped(project, "--onnx", calibrator="sms")
    new, model = table.iloc[places], macso.load("elsewhere")
    assert model.classes == ["ill", "well"]
    assert_close(model.predict_proba(new), probs)
    towns = json.loads(Path("elsewhere/model.json").read_text())["inputs"]["table"]["columns"]
    rows = new.assign(town=new.town.str.lower().map(towns["town"].index))[list(towns)]
    assert_close(through_onnx(rows=rows.to_numpy(np.float32)), probs, 1e-4)

    untidy = new.drop(columns="label").iloc[:, ::-1].rename(columns=str.upper).assign(more="x")
    untidy.to_csv("new.csv", sep=";", decimal=",", index=False)
    command("predict", "elsewhere", "new.csv", "--out", "out.csv")
    written = pd.read_csv("out.csv")
    assert_close(written[["prob_ill", "prob_well"]], probs)
    assert written.prediction.tolist() == np.where(probs[:, 0] > 0.5, "ill", "well").tolist()
    with pytest.warns(UserWarning, match="not seen in training"):
        assert_close(model.predict_proba(new.assign(town="Kyiv")).sum(1), 1)
    with pytest.raises(UserError, match="lacks the column age"):
        model.predict_proba(new.drop(columns="age"))


def test_texts_through_an_encoder(project):
    import transformers

    places, probs = shipped(test_encoders.texts(project), "--onnx")
    texts = encoders.reviews().body[places].tolist()
    with pytest.warns(UserWarning, match="first 12 tokens"):
        assert_close(macso.load("elsewhere").predict_proba(texts), probs)
    tokenizer = transformers.AutoTokenizer.from_pretrained("elsewhere/encoder")
    settings = {"truncation": True, "max_length": 12, "return_token_type_ids": False}
    tokens = tokenizer(texts, padding=True, return_tensors="np", **settings)
    assert_close(through_onnx(**tokens), probs, 1e-4)


def test_texts_through_the_papers_network(project):
    Path("posts.tar").write_bytes(archives.tar(posts := archives.newsgroups()))
    Path("glove.zip").write_bytes(archives.zipped(archives.glove()))
    sources = {"source": "posts.tar", "glove_source": "glove.zip"}
    news = {"news": {"base": "20newsgroups", "epochs": 2, "resources": {"gpu": 0}, **sources}}
    _, probs = shipped(project.configure({"datasets": ["news"], "methods": ["nll"]}, datasets=news))
    texts = [posts[name].decode("latin-1").partition("\n\n")[2] for name in sorted(posts)]
    order = np.random.RandomState(0).permutation(len(texts))[-len(probs) :]
    Path("new.txt").write_text("\n".join(texts[row] for row in order), encoding="utf-8")
    assert_close(macso.load("elsewhere").predict_proba(Path("new.txt")), probs)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_folder_of_images(project, frozen):
    paths = test_encoders.photos(Path("photos"))
    more = encoders.image_encoder(project.folder / "net") if frozen else {"image_size": 12}
    project.configure({"methods": ["nll"]}, {"source": "photos", **more})
    places, probs = shipped(project)
    command("predict", "elsewhere", "photos", "--out", "out.csv")
    written = pd.read_csv("out.csv").iloc[places]
    assert [Path("photos", name) for name in written.file] == [paths[n] for n in places]
    assert_close(written[["prob_a", "prob_b"]], probs)


def test_an_own_network_is_imported_only_if_allowed(project):
    Path("shipped_net.py").write_text(NETWORK)
    project.configure({"methods": ["nll"]}, {"model": {"name": "shipped_net:build"}})
    places, probs = shipped(project)
    Path("shipped_net.py").unlink()
    np.savez("new.npz", images=np.load("toy.npz")["images"][places])
    arguments = "predict", "elsewhere", "new.npz", "--out", "out.csv"
    assert "--trust-code" in project.macso(*arguments, fails=True)
    project.macso(*arguments, "--trust-code")
    assert_close(pd.read_csv("out.csv").iloc[:, 1:], probs)


def test_the_choice_is_made_on_validation_data_and_no_file_is_lost(project):
    lame = {"lame": {"recipe": {"lr": 1e-6}}}
    project.configure({"methods": ["lame", "nll"]}, {"epochs": 8}, methods=lame)
    with pytest.raises(UserError, match="must finish training first"):
        command("export", "mine.yaml", "--out", "model")
    project.run()
    assert "nll, the best of 2" in command("export", "mine.yaml", "--out", "model")
    assert f"{100 * project.value('nll', 'accuracy')[0]:.2f}" in Path("model/README.md").read_text()
    assert "SMS" not in Path("model/README.md").read_text()
    assert "learnt nothing" in command("export", "mine.yaml", "--out", "model", "--method", "lame")
    Path("model/notes.txt").write_text("mine")
    with pytest.raises(UserError, match="holds other files"):
        command("export", "mine.yaml", "--out", "model")
    assert Path("model/notes.txt").exists()


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(ROOT / "tests/stored/model-1", tmp_path / "model"))


def test_a_model_of_format_1_opens(stored):
    rows = pd.read_csv(ROOT / "tests/stored/model-1.csv")
    with pytest.warns(UserWarning, match="Empty cells"):
        assert_close(macso.load(stored).predict_proba(rows), rows[["prob_ill", "prob_well"]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "has format 2"),
        ({"network": {"target": "os:system", "settings": {}}}, "trust_code"),
        ({"calibrator": "os:system"}, "unknown calibrator"),
        ({"files": {"weights.safetensors": 1}}, "cut short"),
        ({"members": 3}, "damaged"),
        ({"preparation": {}}, "damaged"),
    ],
)
def test_a_changed_folder_is_refused(stored, change, cause):
    (path := stored / "model.json").write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=cause):
        macso.load(stored)
