"""What an exported model does with new rows, and what its folder tells those who use ONNX."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import test_encoders
from PIL import Image, ImageOps
from studies import ROOT, Project
from test_export import assert_close, command, shipped, through_onnx
from test_tables import patients

import macso
from macso.system.errors import UserError, first_sentence

pytestmark = pytest.mark.filterwarnings("ignore:Empty cells")


def training_table():
    table = patients(300).rename(columns={"weight": "Temp", "town": "city"})
    return table.assign(
        label=(table.label == "ill").astype(int), later=np.nan, rate=13.99 + table.age / 50
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        training_table().to_csv("t.csv", index=False)
        Project(folder).configure({"methods": "nll"}, {"source": "t.csv", "epochs": 30}).run()
        command("export", "mine.yaml", "--out", "model", "--onnx")
    return folder


@pytest.fixture
def model(exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return macso.load(shutil.copytree(exported / "model", "model"))


def test_labels_come_back_in_their_own_type(model):
    table = training_table()
    assert model.classes == [0, 1] and (model.predict(table) == table.label).mean() > 0.75


@pytest.mark.parametrize(
    ("labels", "suffix"), [([True, False], "csv"), (["01", "001"], "csv"), (["0", "1"], "parquet")]
)
def test_other_types_of_label(project, labels, suffix):
    table = patients(60).assign(label=np.resize(labels, 60))
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    project.configure({"methods": "nll"}, {"source": f"t.{suffix}"}).run("--until", "train")
    command("export", "mine.yaml", "--out", "model", "--anyway")
    assert list(map(repr, macso.load("model").classes)) == sorted(map(repr, labels))


def test_a_column_that_was_empty_has_no_effect(model):
    table = training_table()
    expected = model.predict_proba(table)
    with pytest.warns(UserWarning, match="later was empty in training, so it has no effect"):
        np.testing.assert_array_equal(model.predict_proba(table.assign(later=250)), expected)
    np.testing.assert_array_equal(model.predict_proba(table.drop(columns="later")), expected)


def test_a_far_value_gets_a_note_and_another_unit_is_refused(model):
    row = {"age": 50, "Temp": 70, "city": "Oslo", "rate": 15}
    assert model.run(row).notes == []
    (note,) = model.run(row | {"age": 500}).notes
    assert "age lies far outside the training range" in note and "age is '500'" in note
    with pytest.raises(UserError, match="rate is '13.99%', but the training values"):
        model.run(row | {"rate": "13.99%"})


def test_one_row_may_be_a_series_or_a_dict(model):
    table = training_table()
    for row in (table.iloc[3], table.iloc[3].to_dict(), table[3:4].to_dict("records")):
        assert_close(model.predict_proba(row), model.predict_proba(table)[3:4])


def test_the_output_stays_in_line_with_the_input(model):
    rows = ["id,age,Temp,city,rate", ",,,,", "007,40,70,Oslo,15", "", "=1+1,60,70,Rome,15", ",,,,"]
    Path("new.csv").write_text("\n".join(rows) + "\n\n")
    said = command(
        "predict", "model", "new.csv", "--out", "out.csv", "--keep", "ID", "--keep", "age"
    )
    assert "Empty rows, which keep their place but get no prediction: 2." in said
    written = pd.read_csv("out.csv", dtype=str, skip_blank_lines=False).fillna("")
    assert list(written) == ["id", "age", "prediction", "prob_0", "prob_1"]
    assert written.iloc[:, :3].to_numpy().tolist() == [
        *(["", "", ""], ["007", "40", "0"]),
        *(["", "", ""], ["'=1+1", "60", "1"]),
    ]
    assert model.predict("new.csv") == [None, 0, None, 1]
    with pytest.raises(UserError, match="unknown column 'idd'. Did you mean 'id'"):
        model.run("new.csv", keep=["idd"])


def test_the_report_and_the_card_list_each_columns_kind(exported):
    for page in ("results/tiny/report.html", "model/README.md"):
        text = (exported / page).read_text()
        for kind in (
            "categories (3): Lima, Oslo, Rome",
            "empty in the training file",
            "numbers, from",
        ):
            assert kind in text, page


def sort_keys(path):
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))


def test_the_order_of_keys_in_model_json_does_not_matter(model):
    expected = model.predict_proba(training_table())
    sort_keys(Path("model/model.json"))
    np.testing.assert_array_equal(macso.load("model").predict_proba(training_table()), expected)

    # In format 1, a name in upper case would be sorted to the front.
    path = Path(shutil.copytree(ROOT / "tests/stored/model-1", "old"), "model.json")
    path.write_text(path.read_text().replace('"weight"', '"Weight"')), sort_keys(path)
    rows = pd.read_csv(ROOT / "tests/stored/model-1.csv")
    assert_close(macso.load("old").predict_proba(rows), rows[["prob_ill", "prob_well"]])


def test_a_damaged_file_of_the_right_size_is_refused(model):
    content = (path := Path("model/weights.safetensors")).read_bytes()
    Path("model/model.onnx").unlink(), Path("model/README.md").write_text("mine")
    assert macso.load("model").classes == [0, 1]
    path.write_bytes(content[:-100_000] + bytes(100_000))
    with pytest.raises(UserError, match="weights.safetensors is .* changed: its checksum"):
        macso.load("model")


def test_the_onnx_file_has_a_pinned_opset_and_no_paths(model):
    content = Path("model/model.onnx").read_bytes()
    assert b".py" not in content and sys.prefix.encode() not in content
    opsets = {one.domain: one.version for one in onnx.load("model/model.onnx").opset_import}
    assert opsets[""] == model.manifest.onnx.opset == 20


def test_a_message_never_ends_at_a_colon():
    assert (
        first_sentence(ValueError("Found these:\n\n  one thing\nand more"))
        == "Found these: one thing"
    )
    assert first_sentence(ValueError("It failed:")) == "It failed"


@pytest.mark.slow
def test_the_exported_tokenizer_alone_feeds_the_onnx_file(project):
    from tokenizers import Tokenizer

    test_encoders.cased(project)
    stored = Tokenizer.from_file("bert/tokenizer.json")
    stored.enable_truncation(4), stored.enable_padding(length=4), stored.save("bert/tokenizer.json")
    places, probs = shipped(project, "--onnx")
    prepend, tokenize = json.loads(Path("elsewhere/model.json").read_text())["onnx"]["steps"]
    texts = prepend["text"] + pd.read_csv("reviews.csv").body[places].str.upper()
    tokens = Tokenizer.from_file(f"elsewhere/{tokenize['file']}").encode_batch(texts.tolist())
    ids, mask = (np.array([getattr(x, key) for x in tokens]) for key in ("ids", "attention_mask"))
    assert_close(through_onnx(input_ids=ids, attention_mask=mask), probs, 1e-4)


def follow(steps, image):
    """Apply the steps to an image with Pillow alone, as the manual describes them."""
    for step in steps:
        if step["step"] == "turn_upright":
            image = ImageOps.exif_transpose(image)
        elif step["step"] == "put_on_white":
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        elif step["step"] == "convert":
            image = image.convert(step["mode"])
        elif step["step"] == "resize":
            size = step.get("width"), step.get("height")
            if side := step.get("shorter_side"):
                size = [side * length // min(image.size) for length in image.size]
            image = image.resize(size, Image.Resampling[step["interpolation"].upper()])
        else:
            width, height = step["width"], step["height"]
            left, top = round((image.width - width) / 2), round((image.height - height) / 2)
            image = image.crop((left, top, left + width, top + height))
    return np.asarray(image)


@pytest.mark.parametrize("more", [{}, {"image_size": 20}])
@pytest.mark.slow
def test_the_folder_states_how_to_resize_and_crop_for_onnx(project, more):
    paths = test_encoders.photos(Path("photos"))
    toy = {
        "source": "photos",
        **test_encoders.encoders.image_encoder(project.folder / "net"),
        **more,
    }
    places, probs = shipped(project.configure({"methods": ["nll"]}, toy), "--onnx")
    steps = json.loads(Path("elsewhere/model.json").read_text())["onnx"]["steps"]
    images = np.stack([follow(steps, Image.open(paths[place])) for place in places])
    assert_close(through_onnx(images=images), probs, 1e-4)
    assert "shorter side 168" in Path("elsewhere/README.md").read_text()
