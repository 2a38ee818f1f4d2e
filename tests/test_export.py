"""Exported models give the study's own calibrated probabilities, once the study is deleted."""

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
import test_fine_tuning
import torch
from PIL import Image
from studies import ROOT
from test_tables import patients
from typer.testing import CliRunner

import macso
from macso.cli import app
from macso.data.prepared import Prepared
from macso.data.splits import fixed_split
from macso.deploy.choice import choose
from macso.deploy.onnx import write_onnx
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.scores import calibrated, fit
from macso.evaluation.stored import predictions
from macso.system.errors import UserError

# Autograd counts the devices at its first use. After an ONNX export it would count a made-up GPU,
# and later tests of this process could no longer fork.
torch.ones(1, requires_grad=True).sum().backward()

SIZES = {"in_channels": 1, "image_size": [1, 6]}
NETWORK = """import torch

def build(num_classes):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, num_classes))
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def shipped(project, *options, calibrator="temperature"):
    """Run the study, export it to "elsewhere", and delete the study.

    Return the indices of the test rows, and the study's calibrated probabilities for them.
    """
    project.run()
    command(
        "export", "mine.yaml", "--out", "model", "--calibrator", calibrator, "--anyway", *options
    )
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
    assert_close(macso.load("elsewhere").predict_proba(Image.fromarray(images[0])), probs[:1])
    with pytest.raises(UserError, match="may be one image or several"):
        macso.load("elsewhere").predict_proba(images[0])
    Path("cut.zip").write_bytes(archives.zipped({"a.png": b"x" * 99})[:-30])
    with pytest.raises(UserError, match="cut.zip"):
        macso.load("elsewhere").predict_proba("cut.zip")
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
    columns = json.loads(Path("elsewhere/model.json").read_text())["inputs"]["table"]["columns"]
    towns = {column["name"]: column["categories"] for column in columns}
    rows = new.assign(town=new.town.map(towns["town"].index))[list(towns)]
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


@pytest.mark.parametrize("lora", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_texts_through_a_fine_tuned_model(project, lora):
    from tokenizers import Tokenizer

    test_fine_tuning.texts(project, lora, lr=0.02, folds=2 if lora else 1)
    places, probs = shipped(project, "--onnx")
    assert not Path("elsewhere/encoder/model.safetensors").exists()
    (reviews := encoders.reviews().iloc[places]).to_csv("new.csv", index=False)
    command("predict", "elsewhere", "new.csv", "--out", "out.csv")
    assert_close(pd.read_csv("out.csv")[["prob_bad", "prob_good"]], probs)
    assert "ECE" in command("score", "--model", "elsewhere", "new.csv")
    found = Tokenizer.from_file("elsewhere/encoder/tokenizer.json").encode_batch(list(reviews.body))
    ids, mask = np.array([x.ids for x in found]), np.array([x.attention_mask for x in found])
    assert_close(through_onnx(input_ids=ids, attention_mask=mask), probs, 1e-4)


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

    blank = NETWORK.replace("classes))", "classes), torch.nn.Threshold(1e9, 0))")
    Path(shutil.copytree("elsewhere", "other"), "code/shipped_net.py").write_text(blank)
    manifest = json.loads(Path("other/model.json").read_text())
    Path("other/model.json").write_text(json.dumps(manifest | {"files": {}}))
    for folder, expected in (("elsewhere", probs), ("other", 1 / 3), ("elsewhere", probs)):
        assert_close(macso.load(folder, trust_code=True).predict_proba("new.npz"), expected)


def test_the_choice_is_made_on_validation_data_and_no_file_is_lost(project):
    lame = {"lame": {"recipe": {"lr": 1e-6}}}
    project.configure({"methods": ["lame", "nll"]}, {"epochs": 8}, methods=lame)
    with pytest.raises(UserError, match="must finish training first"):
        command("export", "mine.yaml", "--out", "model")
    project.run()
    said = command("export", "mine.yaml", "--out", "model")
    assert "Exported Cross-entropy with temperature scaling. It is the baseline" in said
    assert f"{100 * project.value('nll', 'accuracy')[0]:.2f}" in Path("model/README.md").read_text()
    assert "+ SMS" not in Path("model/README.md").read_text()
    assert "learnt nothing" in command("export", "mine.yaml", "--out", "model", "--method", "lame")
    Path("model/notes.txt").write_text("mine")
    with pytest.raises(UserError, match="holds notes.txt, which macso did not write"):
        command("export", "mine.yaml", "--out", "model")
    assert Path("model/notes.txt").exists()


def test_the_winner_is_exported_though_no_seed_reports_it(project):
    grid = {"mine": {"penalty": {"beta": [1, 2, 3]}}}
    project.configure({"methods": ["mine"], "seeds": 2}, methods=grid).run()
    (experiment,) = project.plan().experiments
    for runs, scores in zip(experiment.search, [(1, 5), (2, 2), (5, 1)], strict=True):
        for run, score in zip(runs, scores, strict=True):
            record = json.loads((path := run.folder / "run.json").read_text())
            path.write_text(json.dumps(record | {"val_nll": score}))
    command("export", "mine.yaml", "--out", "model")
    assert choose(project.progress(), None, None, None).runs[0].spec.beta == 2
    assert "(penalty.beta 2)" in Path("model/README.md").read_text()


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(ROOT / "tests/stored/model-1", tmp_path / "model"))


def test_a_model_of_format_1_opens(stored):
    rows = pd.read_csv(ROOT / "tests/stored/model-1.csv")
    with pytest.warns(UserWarning, match="Empty cells"):
        assert_close(macso.load(stored).predict_proba(rows), rows[["prob_ill", "prob_well"]])


def test_new_rows_may_lie_close_together_and_a_blank_line_is_told(stored, tmp_path):
    rows = "".join(f"{50 + n * 1e-6:.6f},70,Oslo\n" for n in range(30))
    (tmp_path / "new.csv").write_text(f"age,weight,town\n{rows},,\n{rows}")
    found = macso.load(stored).run(tmp_path / "new.csv")
    assert np.flatnonzero(~found.filled).tolist() == [30] and len(found.probs) == 61
    assert found.notes == ["Empty rows, which keep their place but get no prediction: 1."]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3}, "has format 3"),
        ({"network": {"target": "os:system", "settings": {}, "sizes": SIZES}}, "trust_code"),
        ({"calibrator": "os:system"}, "unknown calibrator"),
        ({"files": {"weights.safetensors": 1}}, "cut short"),
        ({"members": 3}, "damaged"),
        ({"preparation": {}}, "damaged"),
        ({"members": "many"}, r"damaged \(members: "),
        ({"unheard_of": 1}, "damaged"),
    ],
)
def test_a_changed_folder_is_refused(stored, change, cause):
    (path := stored / "model.json").write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=cause):
        macso.load(stored)


@pytest.mark.parametrize("name", CALIBRATORS)
@pytest.mark.heavy
def test_onnx_applies_each_calibrator_as_numpy_does(stored, name):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(2000, 2))
    labels = (logits / 2 + [1, 0] + rng.gumbel(size=logits.shape)).argmax(1)
    change = {"calibrator": name, "fitted": fit([name], logits, labels)[0][name]}
    (path := stored / "model.json").write_text(json.dumps(json.loads(path.read_text()) | change))
    write_onnx(model := macso.load(stored), stored / "model.onnx")
    rows = np.array([[40, 0, 60], [55, 1, 70], [70, 2, 90]], np.float32)
    (probs,) = onnxruntime.InferenceSession(stored / "model.onnx").run(None, {"rows": rows})
    table = pd.DataFrame(rows, columns=["age", "town", "weight"])
    assert_close(probs, model.predict_proba(table.assign(town=["Lima", "Oslo", "Rome"])))
