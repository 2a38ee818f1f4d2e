"""Small trainings, decodings and scorings, whose numbers pin the behaviour of macso's code.

Each such reference belongs to one module. When its numbers change, `refresh_identity.py` gives that
module a new behaviour version. Editing a reference would change its numbers too, so add another
reference under a new name instead.
"""

import json
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import archives
import encoders
import numpy as np
import safetensors.torch
import timm
import torch
from conftest import noisy_images, prepared_from
from PIL import Image
from safetensors.numpy import load_file
from safetensors.torch import save_file

from macso.config.parts import BUILT_IN, grid
from macso.data.encoders.encoder import encoder_for, text_settings
from macso.data.formats import FORMATS, Columns
from macso.data.prepared import Prepared
from macso.data.writer import Writer
from macso.evaluation import scores
from macso.evaluation.calibrators import CALIBRATORS
from macso.evaluation.metrics import METRICS
from macso.metrics import softmax
from macso.metrics.resampled import weightings
from macso.predictions.base import Predictions, pooled
from macso.references import run as reference_run
from macso.runs.identity import PREDICTING, TRAINING
from macso.runs.spec import Part, Recipe, RunSpec
from macso.study.references import LOG_LOSS, MODELS
from macso.study.references import REFERENCES as SKLEARN
from macso.system.files import digest
from macso.training import shift
from macso.training.build import Network, instantiate
from macso.training.predicting import predict_run
from macso.training.run import train

CPU = torch.device("cpu")
SCRATCH = tempfile.TemporaryDirectory()


class Reference(NamedTuple):
    """A computation whose results must not change.

    Attributes:
        module: the module that gets a new version if they do.
        compute: returns a dict. Its numbers must stay within the tolerance, and its texts equal.
        tolerance: rounding on other processors stays below a tenth of the default.
    """

    module: str
    compute: partial
    tolerance: float = 2e-4


def scratch():
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def smooth_network(num_classes, in_channels, image_size):
    """Return an MLP. Tanh keeps rounding errors small, and dropout makes the seeds matter."""
    features = in_channels * image_size[0] * image_size[1]
    layers = torch.nn.Linear(features, 8), torch.nn.Tanh(), torch.nn.Dropout(0.1)
    return torch.nn.Sequential(torch.nn.Flatten(), *layers, torch.nn.Linear(8, num_classes))


class Hooked(torch.nn.Module):
    """A penalty whose value depends on all that the loop offers to a loss."""

    needs_previous = True

    def __init__(self, num_samples, num_classes, epochs):
        super().__init__()
        self.rows, self.scale = num_samples, num_classes / epochs
        self.target = torch.nn.Buffer(torch.tensor(0.0))

    def set_epoch(self, epoch):
        self.target += epoch

    def observe_validation(self, logits, labels):
        self.target += logits[:, 0].mean() + labels[0]

    def forward(self, logits, labels, indices, previous):
        gaps = logits[:, 0] - self.target.item() * indices / self.rows - previous[:, 1]
        return self.scale * gaps.square().mean()


class Noisy(torch.nn.Module):
    """An algorithm whose value depends on all that a step offers."""

    def draw(self, count, generator):
        return torch.rand(count, generator=generator)

    def forward(self, step):
        noise = torch.rand(step.inputs.shape, generator=step.generator)
        logits, features = step.features(step.inputs + noise)
        return step.loss(logits, step.labels) + (features.mean(1) * step.draws).mean()


@cache
def data(kind):
    """Return a tiny prepared data set of the given kind."""
    if kind == "table":
        return prepared_from(scratch(), "table", sources() / "table.csv", table=Columns("kind"))
    size = 16 if kind == "larger" else 8
    images, labels = noisy_images(130, size=size)
    inputs = {
        "features": (images.mean((2, 3)) / 30 - 4).astype(np.float32),
        "tokens": images.reshape(130, -1)[:, :40].astype(np.int32),
    }.get(kind, images)
    if kind == "padded":
        inputs = images.reshape(130, -1)[:, :40].astype(np.int32)
        inputs[np.arange(40) > np.arange(130)[:, None] % 40] = -1
    blocks = {"train": slice(100), "test": slice(100, 130)}
    if kind == "one block":
        inputs[1::10], blocks = inputs[::10], {"train": slice(130)}
    if kind == "features":
        blocks = {"train": slice(81), "val": slice(81, 100), "test": slice(100, 130)}
    with ExitStack() as closing:
        out = Writer(
            scratch(), None, None, None, closing, list("abc"), stratify=kind == "one block"
        )
        for name, rows in blocks.items():
            out.add(name, inputs[rows], labels[rows])
        if kind == "tokens":
            vectors = np.sin(np.arange(256 * 4, dtype=np.float32)).reshape(256, 4)
            np.save(out.folder / "embeddings.npy", vectors)
        out.finish()
    return Prepared.open(out.folder)


# It uses no built-in loss or network, so that a change to those leaves the loop's version alone.
BASE = RunSpec(
    Part("references:smooth_network"),
    Recipe(epochs=4, batch_size=16, milestones=(2,), val_share=0.3, keep="accuracy"),
    Part("torch.nn:CrossEntropyLoss"),
    seed=1,
)


def trained(spec, kind="images", pretrained=None):
    """Train a run, and return a few numbers and hashes that any change to it would alter."""
    record = train(spec, data(kind), folder := scratch(), CPU, pretrained)
    stored = np.load(folder / "predictions.npz")
    history = json.loads((folder / "history.json").read_text())
    weights = load_file(folder / "weights.safetensors")
    parameters = Network(spec, data(kind), pretrained).named_parameters()
    return {
        "epochs": f"kept {record.epoch} of {len(history)}",
        "labels": digest(stored["val_labels"].tolist(), stored["test_labels"].tolist()),
        "shapes": digest({name: values.shape for name, values in weights.items()}),
        "trained": digest([name for name, values in parameters if values.requires_grad]),
        "weights": sum(np.abs(values).sum(dtype=float) for values in weights.values()),
        "val_nll": record.val_nll,
        "losses": [row["loss"] + row.get("penalty", 0) for row in history],
        "logits": [*stored["val_logits"][0], *stored["test_logits"][-1]],
    }


def with_recipe(**changes):
    return replace(BASE, recipe=replace(BASE.recipe, **changes))


def loop_references():
    normalised = {"mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.4)}
    adaptive = {"lr": 0.01, "weight_decay": 0.1, "val_share": Recipe.val_share}
    cases = {
        "sgd": (BASE, "images"),
        "an early best epoch": (with_recipe(epochs=8, milestones=(), train_size=30), "images"),
        "augmented": (with_recipe(crop=1, flip=True, turn=True, **normalised), "images"),
        "adam, standardised": (with_recipe(optimizer="adam", **adaptive), "features"),
        "adamw, scaled as given": (
            with_recipe(optimizer="adamw", schedule="cosine", mean=(1,), std=(2,), **adaptive),
            "features",
        ),
        "stratified": (with_recipe(train_size=80), "one block"),
        "hooks": (replace(BASE, penalty=Part("references:Hooked"), beta=0.1), "images"),
    }
    for keep in ("last", "nll", "scaled-nll"):
        recipe = {"keep": keep, "epochs": 12, "milestones": (), "train_size": 30, "lr": 0.3}
        cases[f"keeping {keep}"] = with_recipe(**recipe), "images"
    cases["warm-up, nesterov, clipping"] = (
        with_recipe(warmup=1.5, nesterov=True, clip=0.5),
        "images",
    )
    cases["a table"] = BASE, "table"
    folded = {"folds": 3, "scaling": "robust", "ramps": 4, "val_share": Recipe.val_share}
    cases["folds of a table"] = with_recipe(**folded), "table"
    cases["patience"] = (
        with_recipe(keep="nll", patience=2, epochs=12, train_size=30, lr=0.3),
        "images",
    )
    cases["long tail"] = with_recipe(imbalance=3), "images"
    cases["a later member"] = replace(BASE, member=2), "images"
    cases["an algorithm"] = replace(cases["hooks"][0], algorithm=Part("references:Noisy")), "images"
    for name, case in cases.items():
        yield f"loop: {name}", Reference(TRAINING, partial(trained, *case))
    half = with_recipe(precision="bfloat16", epochs=1)
    yield "loop: bfloat16", Reference(TRAINING, partial(trained, half), 0.05)


VARIANTS = {
    "focal": [{"gamma": 0.5}],
    "soft": [{"gamma": 2, "previous": "model"}],
    "bsce-gra": [{"gamma": 1, "norm": 1}],
    "mbls": [{"margin": 0.5}],
    "acls": [{"margin": 0.5}],
    "cals": [{"margin": 0.5}],
    "mmce": [{"form": "formula"}],
    "macso": [
        {"previous": "model"},
        *({"targets": name} for name in ("smoothed", "hard")),
        *({"distance": name} for name in ("mean", "kl", "sample-correlation")),
    ],
}


def loss_alone(part):
    """Return a loss and its gradient on flat logits, and on very confident logits.

    A short training reaches neither extreme.
    """
    sizes = {"num_samples": 12, "num_classes": 5, "epochs": 2}
    loss, found = instantiate(part, **sizes), {}
    for epoch, scale in enumerate((0.01, 9)):
        logits = (scale * torch.arange(60.0).double().square().sin()).view(12, 5).requires_grad_()
        needs_previous = getattr(loss, "needs_previous", False)
        extra = {"previous": torch.full((12, 5), 0.2)} if needs_previous else {}
        if hasattr(loss, "set_epoch"):
            loss.set_epoch(epoch)
        (value := loss(logits, torch.arange(12) % 4, torch.arange(12), **extra)).backward()
        found[f"at {scale}"] = [value.item(), logits.grad.abs().sum().item()]
    return found


def loss_references():
    for role in ("loss", "penalty"):
        for name in BUILT_IN[role]:
            for settings in [{}, *VARIANTS.get(name, [])]:
                (choice,) = grid(role, {"name": name, **settings})
                spec = replace(BASE, **{role: choice.part}, beta=1.0)
                label, module = f"{role}: {choice.label}", choice.part.module
                yield label, Reference(module, partial(trained, spec))
                yield f"{label}, alone", Reference(module, partial(loss_alone, choice.part), 1e-5)


def with_batch_norm(num_classes, in_channels, image_size):
    network = smooth_network(num_classes, in_channels, image_size)
    return network.insert(2, torch.nn.BatchNorm1d(8))


def algorithm_references():
    base = replace(with_recipe(keep="last"), model=Part("references:with_batch_norm"))
    for role in ("algorithm", "average"):
        for name in BUILT_IN[role]:
            (choice,) = grid(role, {"name": name} | ({"start": 0.25} if name == "swa" else {}))
            compute = partial(trained, replace(base, **{role: choice.part}))
            yield f"{role}: {name}", Reference(choice.part.module, compute)


def network_references():
    models = [{"name": name} for name in BUILT_IN["model"] if name != "xray-resnet50"]
    models += [
        {"name": "xray-resnet50", "backbone": "test_resnet", "pretrained": False},
        {"name": "timm/test_vit", "patch_size": 8, "depth": 1, "zero_head": True, "freeze": True},
        {"name": "timm/test_resnet"},
    ]
    for model in models:
        (choice,) = grid("model", model)
        # One gentle step: a deep network magnifies rounding errors with each.
        spec = replace(with_recipe(epochs=1, lr=1e-5, train_size=22), model=choice.part)
        kind = "tokens" if model["name"] == "text-cnn" else "larger"
        compute = partial(trained, spec, kind)
        yield f"model: {model['name']}", Reference(choice.part.module, compute, 5e-3)


def with_fixed_weights(model):
    """Give a model weights that depend on no library's way of drawing them."""
    for number, values in enumerate(x.data for x in model.parameters() if x.ndim > 1):
        values.copy_((torch.arange(values.numel()) * (number + 1.0)).sin().view_as(values) / 9)
    return model


def fine_tuned(model, **recipe):
    """Fine-tune a tiny transformer, for texts or for images."""
    import transformers

    (choice,), folder = grid("model", model), scratch()
    if is_text := model["name"].startswith("hf/"):
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
        config = transformers.BertConfig(vocab_size=256, num_hidden_layers=2, **sizes)
        with_fixed_weights(transformers.BertModel(config)).save_pretrained(folder)
    else:
        network = with_fixed_weights(timm.create_model("test_vit", img_size=16))
        save_file(network.state_dict(), folder / "model.safetensors")
    spec = replace(with_recipe(epochs=2, keep="last", clip=1, **recipe), model=choice.part)
    return trained(spec, "padded" if is_text else "larger", folder / "model.safetensors")


def tokenized():
    """Return a hash of the tokens that a text model is fine-tuned on."""
    encoders.text_encoder(folder := scratch())
    encoders.reviews().to_csv(folder / "reviews.csv", index=False)
    raw = prepared_from(scratch(), "table", folder / "reviews.csv", table=Columns("stars", "body"))
    tokenizer = encoder_for("hf/small", folder, raw, text_settings("hf/small", folder, "w1 "), True)
    return {"tokens": digest(tokenizer.encode(raw, "train", CPU).tolist())}


def fine_tuning_references():
    text, images = {"name": "hf/small"}, {"name": "timm/test_vit", "pretrained": True}
    cases = {
        "a text model": ("macso.models.text_transformer", text, {"dropout": 0.1}),
        "a text model's layers": ("macso.models.text_transformer", text, {"layer_decay": 0.5}),
        "lora on texts": ("macso.models.text_transformer", text | {"lora": 2}, {}),
        "lora on images": ("macso.models.named", images | {"lora": 2}, {}),
        "layer decay": ("macso.training.layer_decay", images, {"layer_decay": 0.5}),
    }
    for name, (module, model, recipe) in cases.items():
        yield f"fine-tuning: {name}", Reference(module, partial(fine_tuned, model, **recipe), 5e-3)
    yield "reader: tokens", Reference("macso.data.readers.encoded", partial(tokenized))


@cache
def sources():
    """Return a folder with miniature official downloads, and with examples of users' data."""
    folder = scratch()
    for name, content in archives.official().items():
        (folder / name).write_bytes(content)
    images, labels = noisy_images(12)
    np.savez(
        folder / "images.npz", x_train=images, y_train=labels * 5, x_val=images, y_val=labels * 5
    )
    np.savez(folder / "fractions.npz", x=images.transpose(0, 3, 1, 2) / 255, y=labels)
    np.savez(folder / "features.npz", x=images.mean((2, 3)), y=np.array(list("cab"))[labels])
    np.savez(folder / "deep.npz", x=images * 7.3 - 100, y=labels)
    colours = "red", "Red", "", "blue"
    cells = [
        f"{n};{'cab'[n % 3]};{n // 2};{n % 7},{n % 4};{colours[n % 4]};{n % 5 or ''}"
        for n in range(40)
    ]
    (folder / "table.csv").write_text("\n".join(["id;kind;who;size;colour;age", *cells]))
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        path = folder / f"photos/{['train', 'test'][number % 2]}/{'cab'[label]}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = ["RGB", "L", "RGBA", "P"][number % 4]
        Image.fromarray(image).convert(mode).resize((8 + number, 9)).save(path)
        path = folder / "x-rays" / path.relative_to(folder / "photos")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0].astype(np.uint16) * 16).save(path)
    return folder


def decoded(kind, name="", clean=None, **options):
    """Prepare a data set, and return a hash of its labels and a summary of its inputs."""
    path = None if kind in ("generated", "ood-dataset") else sources() / name
    if "parent" in options:
        options["parent"] = options["parent"], sources()
    clean = clean and (clean, sources())
    found = prepared_from(scratch(), kind, path, clean, glove=sources(), **options)
    rows = {block: found.rows(block) for block in found.blocks}
    labels = {block: part.labels.tolist() for block, part in rows.items()}
    values = [np.nan_to_num(np.ravel(part.inputs), nan=-7) for part in rows.values()]
    if found.embeddings() is not None:
        values.append(found.embeddings().ravel())
    return {
        "labels": digest(found.classes, labels, found.shape, found.dtype, found.stratify),
        # Weighted by place, so that a change of order shows too.
        "inputs": [np.average(x, weights=np.arange(len(x)) % 101) for x in values],
        "spreads": [x.std() for x in values],
    }


def encoded():
    """Return the mean features that an encoder with fixed weights gives for some images."""
    folder, raw = (
        scratch(),
        prepared_from(scratch(), "images", sources() / "photos", framed_for="test_resnet"),
    )
    weights = timm.create_model("test_resnet").state_dict()
    for number, values in enumerate(x for x in weights.values() if x.ndim == 4):
        values.copy_((torch.arange(values.numel()) * (number + 1.0)).sin().view_as(values) / 9)
    save_file(weights, folder / "model.safetensors")
    encoder = encoder_for("timm/test_resnet", folder, raw)
    return {"features": encoder.encode(raw, "test", CPU).mean(0)[:8]}


def reader_references():
    cases = {
        "images": [
            {"name": "photos"},
            {"name": "x-rays"},
            {"name": "photos", "image_size": 5, "channels": 1},
        ],
        "arrays": [
            *({"name": f"{name}.npz"} for name in ("images", "fractions", "features", "deep")),
            {"name": "images.npz", "image_size": 5, "channels": 1},
        ],
        "generated": [{"clean": "fashion-mnist"}],
        "mendeley": [{"image_size": 32, "channels": 1}],
        "ood-images": [{"name": "photos", "clean": "fashion-mnist"}],
        "ood-arrays": [{"name": "fractions.npz", "clean": "fashion-mnist"}],
        "ood-dataset": [{"clean": "fashion-mnist", "parent": "cifar10"}],
        "table": [{"name": "table.csv", "table": Columns("Kind", group="who")}],
        "ood-table": [],
        "encoded": [],
        "glove": [],
        "fashion-mini": [],
    }
    yield (
        "reader: encoded",
        Reference(FORMATS["encoded"].target.partition(":")[0], partial(encoded), 1e-3),
    )
    for kind, known in FORMATS.items():
        usual = {"clean": kind.removesuffix("-c")} if kind.endswith("-c") else {}
        for options in cases.get(kind, [usual]):
            label = " ".join(["reader:", kind, *map(str, options.values())])
            compute = partial(decoded, kind, **options)
            # torchvision resizes 8-bit images in another way on processors without AVX2.
            tolerance = 0.02 if kind == "generated" else 1e-5
            yield label, Reference(known.target.partition(":")[0], compute, tolerance)


def predictions(rows=300):
    """Return overconfident logits with a bias, and labels that mostly agree with them."""
    rng = np.random.RandomState(rows)
    logits = 2 * rng.normal(size=(rows, 4))
    return 2 * logits + [1, 0, 0, -1], (logits + rng.gumbel(size=logits.shape)).argmax(1)


def measured(target):
    logits, labels = predictions()
    return {"value": resolve_name(target)(softmax(logits), labels)}


def calibrated(target, rows):
    return {"probs": resolve_name(target)().fit(*predictions(rows)).predict_proba([[3, 1, 0, -2]])}


def flat(rows, blocks):
    """Return some scores as one dict. Registering another metric does not change the result."""
    names = ("ece", "ece_floor", "sce_floor", "classwise_ece")
    found = {}
    for row, block in zip(rows, blocks, strict=True):
        values = row.values | ({"classwise_ece": row.classwise_ece} if row.classwise_ece else {})
        found |= {
            f"{row.split} {block} {row.calibrator} {n}": values[n] for n in names if n in values
        }
    return found


def evaluated():
    val, test = (Predictions.of_logits(*predictions(rows)) for rows in (100, 200))
    found = scores.evaluate(val, test, ["temperature"], 5)
    last = found.scores[-1]
    more = {"reliability": last.reliability, "resampled": last.resampled["ece"][:5]}
    return flat(found.scores, [""] * 4) | more | {"scaled": scores.scaled_nll(val)}


def beyond():
    """Return the scores of a pooled ensemble on rare classes, and against an OOD set."""
    (logits, labels), ood = predictions(200), Predictions.of_logits(*predictions(100))
    test = Predictions.of_logits(pooled([logits, 0.5 * logits[::-1]]), labels)
    rows = scores.score_split("test", test, {}, 5, rare=[1, 3]) + scores.score_ood(test, ood, {})
    names = ("rare_accuracy", "frequent_ece", "ood_auroc", "fpr95")
    found = {
        name: [row.values[name], *row.resampled[name][:3]]
        for row in rows
        for name in names
        if name in row.values
    }
    return found | {"risks": rows[0].risks[::10]}


def resampled(target):
    logits, labels = predictions()
    return {"values": resolve_name(target)(softmax(logits), labels, weightings(len(labels)))[:5]}


def shifted():
    train(BASE, data("images"), folder := scratch(), CPU)
    logits = np.load(folder / "predictions.npz")["test_logits"]
    network = Network(BASE, data("images"), None)
    shift.restore(network, folder / "weights.safetensors", data("images"), logits, CPU)
    fitted = {"temperature": {"temperature": 2}}
    return flat(
        shift.score_shifted(network, data("images"), CPU, fitted, 5),
        ["test", "test", "train", "train"],
    )


def score_references():
    for name, metric in METRICS.items():
        module = metric.target.partition(":")[0]
        if metric.resampled:
            quick = partial(resampled, metric.resampled)
            yield f"metric: {name}, resampled", Reference(metric.resampled.partition(":")[0], quick)
        if metric.from_logits:
            exact = partial(
                lambda f: {"value": resolve_name(f)(*predictions())}, metric.from_logits
            )
            yield f"metric: {name}, from logits", Reference(module, exact, 1e-6)
        yield f"metric: {name}", Reference(module, partial(measured, metric.target), 1e-6)
    for name, calibrator in CALIBRATORS.items():
        for rows in (6, 30, 300):
            compute = partial(calibrated, calibrator.target, rows)
            module = calibrator.target.partition(":")[0]
            yield f"calibrator: {name}, {rows} rows", Reference(module, compute, 1e-3)
    yield "evaluation beyond the test set", Reference(scores.__name__, partial(beyond), 1e-5)
    yield "evaluation", Reference(scores.__name__, partial(evaluated), 1e-5)
    yield "shift", Reference(shift.__name__, partial(shifted))


def fitted_reference(function):
    """Fit a reference model of scikit-learn on a table, and return a few of its numbers."""
    spec = RunSpec(Part(f"{MODELS}:{function}"), Recipe(folds=2), LOG_LOSS)
    record = reference_run.train(spec, data("table"), folder := scratch())
    return {
        "val_nll": record.val_nll,
        "logits": np.load(folder / "predictions.npz")["test_logits"][0],
    }


def with_predictor(part):
    """Apply a predictor to a finished run, and return a few of its numbers."""
    recipe = replace(BASE.recipe, crop=1, flip=True)
    spec, images = replace(BASE, recipe=recipe), data("images")
    train(spec, images, folder := scratch(), CPU)
    network = Network(spec, images, None)
    network.model.load_state_dict(safetensors.torch.load_file(folder / "weights.safetensors"))
    (inner := folder / "predictor").mkdir()
    record = predict_run(replace(spec, predictor=part), images, inner, network, CPU)
    return {
        "val_nll": record.val_nll,
        "logits": np.load(inner / "predictions.npz")["test_logits"][0],
    }


class Sampled(torch.nn.Module):
    """A predictor whose result depends on all that a predictor is offered."""

    def __init__(self, seed):
        super().__init__()
        self.shift = seed % 7 / 7

    def fit(self, network, train, val):
        self.shift += sum(network(inputs).mean() + labels[0] for inputs, labels in (*train, *val))

    def forward(self, network, inputs):
        return network(inputs) + self.shift * torch.rand(len(inputs), 3)


def predictor_references():
    yield "predicting", Reference(PREDICTING, partial(with_predictor, Part("references:Sampled")))
    variants = [{"name": name} for name in BUILT_IN["predictor"]]
    for given in (*variants, {"name": "laplace", "curvature": "kronecker"}):
        (choice,) = grid("predictor", given)
        yield (
            f"predictor: {choice.label}",
            Reference(choice.part.module, partial(with_predictor, choice.part)),
        )


def sklearn_references():
    for function, _ in SKLEARN.values():
        compute = partial(fitted_reference, function)
        yield f"reference: {function}", Reference(reference_run.__name__, compute, 1e-2)


REFERENCES = {
    name: reference
    for group in (
        *(loop_references, loss_references, algorithm_references),
        *(
            network_references,
            fine_tuning_references,
            reader_references,
            score_references,
            sklearn_references,
            predictor_references,
        ),
    )
    for name, reference in group()
}
