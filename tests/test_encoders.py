"""Frozen encoders, against what their own libraries give."""

import json
import shutil
from pathlib import Path

import encoders
import numpy as np
import pytest
import torch
from PIL import Image

from macso.data.prepare import prepare
from macso.errors import UserError


def texts(project, **more):
    encoders.reviews().to_csv("reviews.csv", index=False)
    toy = {"source": "reviews.csv", "label": "stars", "text": "body"}
    toy |= encoders.text_encoder(project.folder / "bert") | more
    return project.configure({"methods": ["nll"]}, toy)


def photos(folder, count=30, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(count):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 150, (*rng.integers(20, 300, 2), 3), np.uint8)
        pixels[..., number % 2] += 100
        Image.fromarray(pixels).save(folder / "ab"[number % 2] / f"{number:02}.png")
    return sorted(folder.glob("*/*.png"))


def encoded(project):
    return prepare(project.plan().experiments[0].source)


def test_a_text_is_the_mean_of_its_tokens_states(project):
    import transformers

    data = encoded(texts(project))
    tokenizer = transformers.AutoTokenizer.from_pretrained("bert")
    network, reviews = transformers.AutoModel.from_pretrained("bert"), encoders.reviews()
    for row in range(0, 120, 7):
        tokens = tokenizer(reviews.body[row], truncation=True, max_length=12, return_tensors="pt")
        expected = network(**tokens).last_hidden_state[0].mean(0).detach()
        np.testing.assert_allclose(data.rows("train").inputs[row], expected, atol=1e-5)
    assert "only the first 12 tokens" in data.notes[-1]


def test_an_image_gets_the_encoders_own_preprocessing(project):
    import timm

    paths = photos(Path("photos"), 8)
    toy = {"source": "photos", **encoders.image_encoder(project.folder / "net")}
    data = encoded(project.configure(toy=toy))
    network = timm.create_model(encoders.PICTURES, checkpoint_path="net/model.safetensors").eval()
    network.reset_classifier(0)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    expected = network(torch.stack([transform(Image.open(path)) for path in paths])).detach()
    np.testing.assert_allclose(data.rows("train").inputs, expected, atol=1e-5)


def test_other_sets_go_through_it_and_other_weights_train_anew(project):
    reviews = encoders.reviews()
    reviews.assign(body=reviews.body.str.upper()).to_csv("loud.csv", index=False)
    reviews.assign(body="what is this").to_csv("others.csv", index=False)
    texts(project, shifts={"loud": "loud.csv"}, ood={"others": "others.csv"})
    assert project.run() == 1 and project.jobs.count("encode") == 3
    assert {row["split"] for row in project.table("metrics.csv")} == {"val", "test", "shift", "ood"}
    (experiment,) = project.plan().experiments
    clean, loud = prepare(experiment.source), prepare(experiment.shifts[0].source)
    np.testing.assert_array_equal(clean.rows("train").inputs, loud.rows("test").inputs)
    encoders.text_encoder(project.folder / "bert", seed=1)
    assert project.run() == 1


def test_downloaded_weights_that_change_are_another_data_set(project):
    texts(project, encoder_source=None)
    before = project.plan().experiments[0].source
    shutil.copytree("bert", before.encoding.folder)
    assert project.plan().experiments[0].source.name == before.name
    shutil.rmtree("data")
    assert project.plan().experiments[0].source.name == before.name
    encoders.text_encoder(before.encoding.folder.absolute(), seed=1)
    assert project.plan().experiments[0].source.name != before.name


def test_an_encoders_own_code_is_never_run(project):
    texts(project)
    Path("bert/theirs.py").write_text("open('ran', 'w')")
    theirs = {"AutoConfig": "theirs.Config", "AutoModel": "theirs.Model"}
    Path("bert/config.json").write_text(json.dumps({"model_type": "theirs", "auto_map": theirs}))
    with pytest.raises(UserError, match="without code of its own"):
        encoded(project)
    assert not Path("ran").exists()


def test_a_text_may_be_longer_than_a_batch(project, monkeypatch):
    monkeypatch.setattr("macso.data.encoders.texts.TOKENS_AT_A_TIME", 4)
    assert encoded(texts(project)).rows("train").inputs.shape == (120, 16)


def test_another_pooling_is_refused(project):
    texts(project)
    Path("bert/1_Pooling").mkdir()
    Path("bert/1_Pooling/config.json").write_text(json.dumps({"pooling_mode_lasttoken": True}))
    with pytest.raises(UserError, match="needs pooling_mode_lasttoken"):
        encoded(project)
