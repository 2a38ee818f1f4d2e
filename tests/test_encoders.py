"""Frozen encoders, against what their own libraries give."""

import json
import shutil
from pathlib import Path

import encoders
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image

from macso.data.prepare import prepare
from macso.system.errors import UserError


def texts(project, **more):
    encoders.reviews().to_csv("reviews.csv", index=False)
    toy = {"source": "reviews.csv", "label": "stars", "text": "body", "folds": 2}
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


@pytest.mark.slow
def test_other_sets_go_through_it_and_other_weights_train_anew(project):
    reviews = encoders.reviews()
    reviews.assign(body=reviews.body.str.upper()).to_csv("loud.csv", index=False)
    reviews.assign(body="what is this").to_csv("others.csv", index=False)
    texts(project, shifts={"loud": "loud.csv"}, ood={"others": "others.csv"})
    assert project.run() == 1 + 3 and project.jobs.count("encode") == 3
    assert {row["split"] for row in project.table("metrics.csv")} == {"val", "test", "shift", "ood"}
    experiment = project.plan().experiments[0]
    clean, loud = prepare(experiment.source), prepare(experiment.shifts[0].source)
    np.testing.assert_array_equal(clean.rows("train").inputs, loud.rows("test").inputs)
    encoders.text_encoder(project.folder / "bert", seed=1)
    assert len(project.progress().left) == 1 + 3  # the network and the references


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


OLD_STEPS = [
    {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
    {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
]
LOUD = ["W1 w2 W3", "w4", "", "w5 " * 30, "W19 w0 w7 w7"]


def write_json(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value))


def with_old_files(pooling=("mean_tokens",), **transformer):
    """Add the files that sentence-transformers 2 saved. The tokenizer keeps the letter case."""
    write_json("bert/modules.json", OLD_STEPS)
    modes = {f"pooling_mode_{mode}": mode in pooling for mode in ("mean_tokens", *pooling)}
    write_json("bert/1_Pooling/config.json", {"word_embedding_dimension": 16, **modes})
    write_json("bert/sentence_bert_config.json", {"max_seq_length": 12, **transformer})


def ours_and_theirs(project, **given):
    from sentence_transformers import SentenceTransformer

    pd.DataFrame({"body": LOUD, "stars": list("ababa")}).to_csv("reviews.csv", index=False)
    theirs = SentenceTransformer("bert", device="cpu").encode([x.strip() for x in LOUD], **given)
    return encoded(project).rows("train").inputs, theirs


@pytest.mark.parametrize(
    "pooling",
    [
        *([mode] for mode in ("cls_token", "mean_tokens", "max_tokens", "lasttoken")),
        ["weightedmean_tokens"],
        ["cls_token", "mean_sqrt_len_tokens"],
    ],
    ids="+".join,
)
@pytest.mark.heavy
def test_old_and_new_files_give_the_librarys_features(project, pooling):
    from sentence_transformers import SentenceTransformer

    texts(project)
    with_old_files(pooling)
    np.testing.assert_allclose(*ours_and_theirs(project), atol=1e-5)
    SentenceTransformer("bert", device="cpu").save("new")
    shutil.rmtree("bert"), Path("new").rename("bert")
    assert "pooling_mode" in json.loads(Path("bert/1_Pooling/config.json").read_text())
    np.testing.assert_allclose(*ours_and_theirs(project), atol=1e-5)


def cased(project, **more):
    texts(project, **more)
    encoders.text_encoder(project.folder / "bert", lower_case=False)
    with_old_files(do_lower_case=True)
    settings = {"prompts": {"q": "w9 W8 "}, "default_prompt_name": "q", "truncate_dim": 5}
    write_json("bert/config_sentence_transformers.json", settings)
    return project


@pytest.mark.parametrize("given", [{}, {"prompt": "w11 "}, {"prompt": ""}])
def test_lower_case_and_prompts_are_the_librarys(project, given):
    ours, theirs = ours_and_theirs(cased(project, **given), **given)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_setting_that_changes_the_features_changes_the_data_set(project):
    def name(**more):
        toy = yaml.safe_load(project.file.read_text())["datasets"]["toy"]
        return project.configure(toy=toy | more).plan().experiments[0].source.name

    texts(project)
    plain = name()
    write_json("bert/config_sentence_transformers.json", {"prompts": {"q": "w1"}})
    assert name() == plain
    write_json("bert/config_sentence_transformers.json", {"truncate_dim": 3})
    assert len({plain, name(), name(prompt="w1 "), name(prompt="w2 ")}) == 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "attention"}, "pools by 'attention'"),
        ("modules.json", [*OLD_STEPS, {"type": "sentence_transformers.models.Dense"}], "Dense"),
        ("modules.json", [{"type": "theirs.Transformer"}, OLD_STEPS[1]], "theirs.Transformer"),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "transformer_task"),
    ],
)
def test_what_cannot_be_followed_is_refused(project, name, content, cause):
    texts(project), with_old_files(), write_json(f"bert/{name}", content)
    with pytest.raises(UserError, match=cause):
        encoded(project)


@pytest.mark.parametrize("kind", ["T5", "GPT2", "CLIP"])
def test_other_architectures_work_or_say_why_not(project, kind):
    import transformers

    texts(project), with_old_files()
    layers = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes = {
        "T5": {"vocab_size": 25, "d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1},
        "GPT2": {"vocab_size": 25, **layers},
        "CLIP": {"text_config": layers | {"vocab_size": 25}, "vision_config": layers},
    }[kind]
    tokenizer = json.loads(Path("bert/tokenizer_config.json").read_text())
    inputs = {"model_input_names": ["input_ids", "attention_mask"]}  # as their own tokenizers give
    write_json("bert/tokenizer_config.json", tokenizer | inputs)
    config = getattr(transformers, f"{kind}Config")(**sizes)
    getattr(transformers, f"{kind}Model")(config).save_pretrained("bert")
    if kind == "CLIP":
        with pytest.raises(UserError, match="is a clip model, which does not turn a text alone"):
            encoded(project)
    else:
        np.testing.assert_allclose(*ours_and_theirs(project), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", {}),
        ("intfloat/e5-small-v2", {"prompt": "query: "}),
    ],
)
def test_real_encoders_give_the_librarys_features(project, name, given):
    from sentence_transformers import SentenceTransformer

    from macso.data.obtain import obtain

    body = ["Where is my card?", "Größe und PREIS", "a long text " * 300, "Thanks!"]
    pd.DataFrame({"body": body, "y": list("abab")}).to_csv("t.csv", index=False)
    toy = {"source": "t.csv", "text": "body", "encoder": f"hf/{name}", **given}
    ours = obtain(project.configure(toy=toy).plan().experiments[0].source).rows("train").inputs
    theirs = SentenceTransformer(name, device="cpu").encode(body, **given)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
