"""Fine-tuning of pretrained networks, against what transformers and timm compute themselves."""

import shutil
from dataclasses import replace
from pathlib import Path

import encoders
import numpy as np
import pytest
import safetensors.torch
import torch

from macso.config.parts import grid
from macso.data.prepare import prepare
from macso.models.named import named
from macso.models.text_transformer import TextTransformer, group_sizes
from macso.runs.spec import Part, Recipe, RunSpec
from macso.system.errors import UserError
from macso.training import checkpoint, run
from macso.training.build import Network
from macso.training.device import Execution
from macso.training.loop import Trainer
from macso.training.shift import restore
from macso.training.trial import try_out

CPU = torch.device("cpu")
NLL = Part("macso.losses.nll:NLLLoss")


def texts(project, lora=None, methods=None, **more):
    encoders.reviews().to_csv("reviews.csv", index=False)
    toy = {"source": "reviews.csv", "label": "stars", "text": "body"}
    toy |= encoders.text_model(project.folder / "bert")
    toy["model"]["lora"] = lora
    methods = methods or {}
    return project.configure({"methods": ["nll", *methods]}, toy | more, methods=methods)


def planned(project, index=0):
    experiment = [e for e in project.plan().experiments if not e.reference][index]
    return experiment.first_runs[0], prepare(experiment.source)


def timm_file(path, name, seed=0):
    import timm

    torch.manual_seed(seed)
    safetensors.torch.save_file(timm.create_model(name).state_dict(), path)
    return path


def timm_spec(name, recipe=None, **settings):
    (point,) = grid("model", {"name": f"timm/{name}", "pretrained": True, **settings})
    return RunSpec(point.part, Recipe(epochs=1, train_size=40, **recipe or {}), NLL)


def test_groups_are_cut_where_that_saves_more_than_a_pass_costs():
    lengths = np.array([2, 2, 3, 10, 30])
    assert group_sizes(lengths, 81) == [5]  # The best cut saves 3 * 27 = 81 tokens.
    assert group_sizes(lengths, 80) == [3, 2]
    assert group_sizes(lengths, 19) == [3, 1, 1]
    assert group_sizes(np.full(8, 32), 1) == [2, 2, 2, 2]  # At most 64 passes' worth of tokens.


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "gpt2"])
def test_a_batch_gives_the_logits_and_gradients_of_its_texts_alone(tmp_path, family):
    import transformers

    encoders.text_model(tmp_path, family)
    model = TextTransformer(3, tmp_path / "model.safetensors", family).eval()
    trunk, rng = transformers.AutoModel.from_pretrained(tmp_path), np.random.default_rng(0)
    rows = [torch.tensor(rng.integers(2, 25, n)) for n in (60, 3, 1, 25, 4, 3, 26, 2)]
    alone = torch.cat([model.head(trunk(row[None]).last_hidden_state.mean(1)) for row in rows])
    together = model(torch.nn.utils.rnn.pad_sequence(rows, True, -1))
    torch.testing.assert_close(together, alone)
    (together.square().sum() + alone.square().sum()).backward()
    ours, theirs = (x.get_input_embeddings().weight.grad for x in (model.trunk, trunk))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
    assert model(torch.full((2, 3), -1)).isfinite().all()
    adapted = TextTransformer(3, tmp_path / "model.safetensors", family, lora=2)
    # Each of two layers has four 16 x 16 maps. GPT-2 joins three of them into one of 16 x 48.
    updates = 2 * 2 * (64 + 32 if family == "gpt2" else 4 * 32)
    assert sum(p.numel() for p in adapted.parameters() if p.requires_grad) == updates + 17 * 3


def test_a_model_with_a_decoder_or_with_code_of_its_own_is_refused(tmp_path):
    encoders.text_model(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(ValueError, match="has a decoder"):
        TextTransformer(3, tmp_path / "model.safetensors", "t5")
    (tmp_path / "config.json").write_text('{"model_type": "x", "auto_map": {"AutoConfig": "x.X"}}')
    (tmp_path / "x.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="custom code"):
        TextTransformer(3, tmp_path / "model.safetensors", "x")


def test_rows_are_the_tokenizers_ids_and_long_texts_get_a_note(project):
    import transformers

    first, data = planned(texts(project))
    tokenizer = transformers.AutoTokenizer.from_pretrained("bert")
    expected = tokenizer(list(encoders.reviews().body), truncation=True, max_length=12).input_ids
    assert [row[row >= 0].tolist() for row in data.rows("train").inputs] == expected
    assert "only the first 12 tokens" in data.notes[-1]
    assert not Execution(compiled=True).allowed_for(first.spec).compiled
    encoders.text_model(project.folder / "bert", seed=1)
    assert planned(project)[0].folder != first.folder
    with pytest.raises(UserError, match="not those that this study started with"):
        Network(first.spec, data, first.weights)


@pytest.mark.parametrize("lora", [None, 2])
def test_a_killed_fine_tuning_resumes_bit_for_bit(project, monkeypatch, lora):
    method = {"average": "ema", "loss": {"name": "soft", "previous": "model"}}
    first, data = planned(texts(project, lora, {"m": method}, epochs=3, layer_decay=0.8), 1)

    def save_then_stop(folder, state, save=checkpoint.save):
        save(folder, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save", save_then_stop)
        run.train(first.spec, data, Path("stopped"), CPU, first.weights)
    state = checkpoint.load(Path("stopped"))["trainer"]
    tables = [
        x
        for x in (*state["objective"], *state["best"]["weights"])
        if x.endswith("word_embeddings.weight")
    ]
    assert (state["epoch"], len(tables)) == (1, 0 if lora else 4)
    for folder in ("stopped", "alone"):
        run.train(first.spec, data, Path(folder), CPU, first.weights)
    resumed, alone = (Path(x, "weights.safetensors").read_bytes() for x in ("stopped", "alone"))
    assert resumed == alone


def test_other_algorithms_and_predictors_take_tokens(project):
    methods = {"sam": {"algorithm": "sam"}, "swa": {"average": "swa"}}
    methods |= {name: {"predictor": name} for name in ("laplace", "mc-dropout")}
    texts(project, 2, methods)
    for index in range(1, 5):
        first, data = planned(project, index)
        try_out(first.spec, data, first.weights)
    assert len(project.plan().experiments) == 5  # scikit-learn's models take no tokens
    with pytest.raises(UserError, match="mixup cannot mix texts"):
        texts(project, methods={"m": {"algorithm": "mixup"}}).plan()


def test_each_layer_learns_at_its_share_of_the_rate(project, prepared):
    def rates(trainer):
        trainer.start_epoch()
        of = {p: group["lr"] for group in trainer.optimizer.param_groups for p in group["params"]}
        return {name: of[p] for name, p in trainer.network.model.named_parameters()}

    first, data = planned(texts(project, layer_decay=0.5, lr=0.8, warmup=0))
    found = rates(Trainer(first.spec, data, CPU, first.weights))
    layers = "embeddings.word_embeddings", *(f"encoder.layer.{n}.output.dense" for n in (0, 1))
    assert [found[f"trunk.{name}.weight"] for name in layers] == [0.1, 0.2, 0.4]
    assert found["head.weight"] == 0.8

    from timm.optim import param_groups_layer_decay

    spec = timm_spec("test_vit", {"lr": 1, "layer_decay": 0.5}, patch_size=4)
    trainer = Trainer(spec, prepared, CPU)
    groups = param_groups_layer_decay(trainer.network.model, layer_decay=0.5)
    expected = {p: group["lr_scale"] for group in groups for p in group["params"]}
    assert list(rates(trainer).values()) == [
        expected[p] for p in trainer.network.model.parameters()
    ]


def test_lora_needs_attention():
    with pytest.raises(ValueError, match="test_resnet has none"):
        named(3, 3, (8, 8), None, "test_resnet", lora=2)


@pytest.mark.parametrize(
    ("name", "settings", "kept"),
    [
        ("test_resnet", {"freeze": True}, "bn1.running_mean"),
        ("test_vit", {"lora": 2, "patch_size": 4}, "pos_embed"),  # which was resized
    ],
)
def test_frozen_pretrained_weights_are_not_stored(prepared, tmp_path, name, settings, kept):
    spec, file = timm_spec(name, **settings), timm_file(tmp_path / "pretrained.safetensors", name)
    run.train(spec, prepared, tmp_path, CPU, file)
    path, logits = (
        tmp_path / "weights.safetensors",
        np.load(tmp_path / "predictions.npz")["test_logits"],
    )
    assert kept in safetensors.torch.load_file(path)
    assert path.stat().st_size < file.stat().st_size / 10
    network = restore(Network(spec, prepared, file), path, prepared, logits, CPU)
    whole = {key: x.contiguous() for key, x in network.model.state_dict().items()}
    safetensors.torch.save_file(whole, tmp_path / "whole")
    timm_file(file, name, seed=1)
    # Earlier releases stored every weight, so their runs do not depend on the pretrained file.
    restore(Network(spec, prepared, file), tmp_path / "whole", prepared, logits, CPU)
    with pytest.raises(UserError, match="pretrained weights have changed"):
        restore(Network(spec, prepared, file), path, prepared, logits, CPU)


def test_a_checkpoint_with_every_weight_resumes(prepared, tmp_path):
    spec = timm_spec("test_resnet", freeze=True)
    spec, file = (
        replace(spec, recipe=replace(spec.recipe, epochs=2)),
        tmp_path / "pretrained.safetensors",
    )
    old = Trainer(spec, prepared, CPU, timm_file(file, "test_resnet"))
    old.network.checksums = {}
    old.run_epoch()
    checkpoint.save(tmp_path / "resumed", {"trainer": old.state_dict(), "history": []})
    for folder in ("resumed", "alone"):
        run.train(spec, prepared, tmp_path / folder, CPU, file)
    resumed, alone = (tmp_path / x / "weights.safetensors" for x in ("resumed", "alone"))
    assert resumed.read_bytes() == alone.read_bytes()


def recipes(project):
    found = [run.spec.recipe for e in project.plan().experiments for run in e.first_runs]
    return [(x.optimizer, x.lr, x.epochs) for x in found]


def test_a_pretrained_network_gets_its_own_recipe(project):
    assert recipes(texts(project, [None, 4])) == [("adamw", 5e-5, 2), ("adamw", 1e-3, 2)]
    assert recipes(texts(project, lr=0.5)) == [("adamw", 0.5, 2)]
    vit = {"name": "timm/test_vit", "pretrained": True}
    datasets = {"a": {"base": "cifar10", "model": vit}, "b": {"base": "a", "epochs": 3}}
    project.configure({"datasets": ["a", "b"], "methods": ["nll"]}, datasets=datasets)
    assert recipes(project) == [("adamw", 1e-4, 10), ("adamw", 1e-4, 3)]
    methods = {"mine": {"recipe": {"model": vit}}}
    project.configure({"datasets": ["cifar10"], "methods": ["mine"]}, methods=methods)
    assert recipes(project) == [("adamw", 1e-4, 10)]


def test_earlier_recipes_can_be_asked_for(project):
    earlier = {"optimizer": "sgd", "epochs": 30, "batch_size": 64, "schedule": "step"}
    model = {"name": "timm/test_vit", "pretrained": True}
    project.configure(toy=earlier | {"warmup": 0, "clip": None, "model": model})
    assert project.plan().experiments[0].first_runs[0].spec.recipe == Recipe(milestones=(15, 22))


def test_a_method_can_fine_tune_where_the_data_set_has_a_frozen_encoder(project):
    frozen = encoders.text_encoder(project.folder / "other") | {"model_source": None}
    texts(project, methods={"m": {"recipe": {"model": "hf/small/tuned"}}}, model={}, **frozen)
    (folder,) = [e.source.encoding.folder for e in project.plan().experiments if e.method == "m"]
    shutil.copytree("bert", folder)
    (plain, features), (tuned, tokens) = planned(project), planned(project, 1)
    assert (features.dtype, plain.spec.recipe.folds) == ("float32", 5)
    assert (tokens.dtype, tuned.spec.recipe.folds, tuned.weights.parent) == ("int32", None, folder)


@pytest.mark.parametrize(
    ("toy", "message"),
    [
        ({"model": {"name": "hf/small/bert"}}, "takes texts"),
        ({"model_source": "bert"}, "needs a `model` from hf/"),
        ({"layer_decay": 0.8}, "only to a model from hf/ or timm/"),
        ({"model": {"name": "timm/test_vit", "lora": 4}}, "needs `pretrained: true`"),
        ({"model": {"name": "timm/test_vit", "freeze": True}, "layer_decay": 0.8}, "one layer"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(project, toy, message):
    with pytest.raises(UserError, match=message):
        project.configure(toy=toy).plan()


@pytest.mark.slow
def test_a_study_with_folds_an_ensemble_a_predictor_and_other_texts(project):
    reviews = encoders.reviews()
    reviews.assign(body=reviews.body.str[:8]).to_csv("short.csv", index=False)
    reviews.assign(body="what is this").to_csv("others.csv", index=False)
    methods = {"two": {"ensemble": 2}, "laplace": {"predictor": "laplace"}}
    sets = {"shifts": {"short": "short.csv"}, "ood": {"others": "others.csv"}}
    assert texts(project, 2, methods, folds=2, **sets).run() == 2
    rows = {(row["method"], row["split"]) for row in project.table("metrics.csv")}
    assert rows >= {(m, split) for m in ("nll", *methods) for split in ("test", "shift", "ood")}
    assert project.run() == 0
