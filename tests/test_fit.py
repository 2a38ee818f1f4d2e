"""`macso fit` and `macso.fit`, used as the manual shows."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from test_tables import patients

import macso
from macso.deploy.choice import choose
from macso.system.errors import UserError


def test_fit_exports_its_study_which_can_then_be_grown(project):
    table = patients(300).assign(seen=pd.date_range("2020-01-01", periods=300, freq="53h"))
    Path("rows").mkdir()
    table[:220].to_csv("rows/train.csv", index=False)
    table[220:].to_csv("rows/test.csv", index=False)
    options = "--positive", "well", "--subgroups", "town", "--threshold", "0.9", "--onnx"
    said = project.macso("fit", "rows", "--label", "label", "--out", "model", *options)
    assert "Can I ship this?" in said and "The event 'well' occurs" in said
    assert "town = Rome" in Path("model/README.md").read_text() and Path("model/risks.png").exists()
    project.file = Path("model-study.yaml").absolute()
    choice, model = choose(project.progress(), None, None, None), macso.load("model")
    probs = model.predict_proba("rows/test.csv")
    np.testing.assert_allclose(probs, choice.calibrated.test.probs, atol=1e-5, rtol=0)
    assert model.predict("rows/test.csv") == np.where(probs[:, 1] >= 0.9, "well", "ill").tolist()
    rows = np.asarray(choice.experiment.source.opened().rows("test").inputs)
    (from_onnx,) = onnxruntime.InferenceSession("model/model.onnx").run(None, {"rows": rows})
    np.testing.assert_allclose(from_onnx, probs, atol=1e-4, rtol=0)

    # The workflow finds the runs finished. If it must train the network, the weights are the same.
    assert not project.progress().left
    weights = choice.runs[0].folder / "weights.safetensors"
    of_fit = weights.read_bytes()
    shutil.rmtree(weights.parent)
    assert project.run() == 1 and weights.read_bytes() == of_fit
    findings = " ".join(Path("results/rows/findings.txt").read_text().split())
    exported = said.partition("Exported ")[2].partition(".")[0]
    assert f"se {exported}, which is what `macso export` ships" in findings

    project.file.write_text(grown := project.file.read_text().replace("seeds: 1", "seeds: 3"))
    refusal = project.macso("fit", "rows", "--label", "label", "--out", "model", fails=True)
    assert "was changed after macso wrote it" in refusal and project.file.read_text() == grown


def test_a_data_frame_is_fitted_without_disturbing_the_caller(project, capsys):
    table = patients(300).assign(label=lambda rows: rows.label == "ill")
    table["ward"] = pd.Categorical(np.arange(300) % 3)
    state, files = torch.get_rng_state(), set(Path().iterdir())
    model = macso.fit(table, label="label")
    assert capsys.readouterr().out.startswith("Can I ship this?")
    assert torch.equal(state, torch.get_rng_state()) and set(Path().iterdir()) == files
    assert model.classes == [False, True] and np.mean(model.predict(table) == table.label) > 0.8
    model.save("saved")
    folder = model.folder
    del model
    assert not folder.exists() and macso.load("saved").classes == [False, True]
    columns = json.loads(Path("saved/model.json").read_text())["inputs"]["table"]["columns"]
    assert [c["kind"] for c in columns if c["name"] == "ward"] == ["category"]


def test_a_model_of_noise_is_not_exported(project):
    rng = np.random.default_rng(0)
    noise = (
        pd.DataFrame(rng.normal(size=(400, 5))).add_prefix("x").assign(y=rng.integers(2, size=400))
    )
    noise.to_csv("noise.csv", index=False)
    said = project.macso("fit", "noise.csv", "--label", "y", "--out", "model", fails=True)
    assert "Can I ship this? No." in said and "--anyway" in said and not Path("model").exists()


def test_a_mistake_is_explained_in_the_callers_words():
    with pytest.raises(UserError, match="^unknown column 'lable'. Did you mean 'label'"):
        macso.fit(patients(), label="lable")
