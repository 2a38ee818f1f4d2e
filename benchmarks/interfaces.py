"""Seconds and peak memory of all that a user calls, at a usual size and at ten times it."""

import json
import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from measure import MACSO, made_up, many_methods, parser, python, save_predictions, show

Found = Iterator[tuple[str, tuple[float, float]]]  # a name, with its seconds and megabytes


def command(folder: Path, *arguments: object) -> tuple[float, float]:
    cost = python(folder, *MACSO, *arguments)
    return cost.seconds, cost.megabytes


def call(folder: Path, function: str, *arguments: object) -> Found:
    """A function below, in a process of its own. Its memory is the peak so far of that process."""
    output = python(folder, "-c", f"import interfaces; interfaces.{function}(*{arguments})").output
    rows = (json.loads(line) for line in output.splitlines() if line.startswith('["'))
    return iter([(name, (seconds, megabytes)) for name, seconds, megabytes in rows])


def timed(name: str, work: Callable[[], Any]) -> None:
    start = time.perf_counter()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(json.dumps([name, time.perf_counter() - start, peak]))


def study(folder: Path, size: int) -> Found:
    """Of 12 methods, and of 120."""
    (folder / "s.yaml").write_text(json.dumps(many_methods(12 * size, seeds=3, epochs=1)))
    for name in ("plan", "run", "run, with nothing to do", "report"):
        yield name, command(folder, name.split(",")[0], "s.yaml")


def save_files(rows: int) -> None:
    save_predictions(Path(), rows, 37)
    saved, header = np.load("test.npz"), ",".join(["label", *(f"logit_{k}" for k in range(37))])
    table = np.column_stack([saved["labels"], saved["logits"]])
    np.savetxt("test.csv", table, "%.6g", ",", header=header, comments="")
    for number in range(12):
        (place := Path("methods", f"m{number // 3}", str(number % 3))).mkdir(parents=True)
        save_predictions(place, rows // 5, 37, number)


def predictions(folder: Path, size: int) -> Found:
    """30,000 rows of 37 classes; for `compare`, 4 methods and 3 seeds of a fifth of that."""
    call(folder, "save_files", 30_000 * size)
    yield "score, npz", command(folder, "score", "test.npz")
    yield "score, CSV", command(folder, "score", "test.csv")
    yield "score --val", command(folder, "score", "test.npz", "--val", "val.npz")
    yield "compare", command(folder, "compare", "methods", "--out", "out")


def time_scoring(rows: int) -> None:
    from macso import metrics
    from macso.evaluation import scores
    from macso.evaluation.calibrators import CALIBRATORS
    from macso.evaluation.metrics import METRICS
    from macso.predictions.base import Predictions

    scores.resample(Predictions.of_logits(*made_up(100, 37, 0)), 15)  # for its imports
    logits, labels = made_up(rows, 37, 0)
    probs = metrics.softmax(logits)
    for name, metric in METRICS.items():
        timed(f"metric {name}", partial(resolve_name(metric.target), probs, labels))
    timed("noise floor", partial(metrics.noise_floor, probs))
    timed("bootstrap", partial(scores.resample, Predictions(probs, labels), 15))
    for name in CALIBRATORS:
        timed(f"calibrator {name}", partial(scores.fit, [name], logits, labels))


def scoring(folder: Path, size: int) -> Found:
    return call(folder, "time_scoring", 30_000 * size)


def save_table(rows: int) -> None:
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 17)).round(4)).add_prefix("x")
    table["town"] = rng.choice([f"town {number}" for number in range(43)], rows)
    table["label"] = np.where(table.x0 + rng.normal(size=rows) > 0, "yes", "no")
    table.to_csv("table.csv", index=False)


def time_decoding(name: str) -> None:
    from macso.config.layers import stack
    from macso.config.merge import Config
    from macso.data.obtain import obtain
    from macso.study.plan import Plan

    config = Config(stack("s.yaml", [], {}))
    timed(f"survey {name}", partial(Plan, config))  # planning reads a user's files once
    (experiment,) = Plan(config).experiments
    source = experiment.source
    timed(f"decode {name}", partial(obtain, source.parent or source))
    if source.encoding:
        timed(f"encode {name}", partial(obtain, source))
    for shift in experiment.shifts:
        timed(f"corrupt {name}", partial(obtain, shift.source))


def _own_data(folder: Path, name: str, dataset: dict[str, Any], shift: bool = False) -> Found:
    study = {
        "datasets": ["own"],
        "methods": ["nll"],
        "seeds": 1,
        "shift": shift,
        "references": False,
    }
    config = {"datasets": {"own": dataset | {"epochs": 1}}, "studies": {"s": study}}
    (folder / "s.yaml").write_text(json.dumps(config))
    yield from call(folder, "time_decoding", name)


def _ship(folder: Path, name: str, inputs: str) -> Found:
    command(folder, "run", "s.yaml")
    yield f"export, {name}", command(folder, "export", "s.yaml", "--out", "model", "--anyway")
    yield f"predict, {name}", command(folder, "predict", "model", inputs, "--out", "out.csv")


def table(folder: Path, size: int) -> Found:
    """100,000 rows of 18 columns."""
    call(folder, "save_table", 100_000 * size)
    yield from _own_data(folder, "table", {"source": "table.csv", "batch_size": 1024, "folds": 1})
    yield from _ship(folder, "table", "table.csv")


def save_photos(count: int) -> None:
    import safetensors.torch
    import timm
    from PIL import Image

    rng = np.random.default_rng(0)
    for number in range(count):
        (place := Path("photos", str(number % 7))).mkdir(parents=True, exist_ok=True)
        pixels = Image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8))
        pixels.resize((400, 300)).save(place / f"{number}.jpg")
    Path("encoder").mkdir()
    weights = timm.create_model("mobilenetv3_small_050").state_dict()
    safetensors.torch.save_file(weights, "encoder/model.safetensors")


def images(folder: Path, size: int) -> Found:
    """500 photos of 400 x 300 pixels. The encoder's weights are random, which costs the same."""
    call(folder, "save_photos", 500 * size)
    yield from _own_data(folder, "images", {"source": "photos", "model": "cnn"}, shift=True)
    yield from _ship(folder, "images", "photos")
    shutil.rmtree(folder / "data")
    frozen = {"encoder": "timm/mobilenetv3_small_050", "encoder_source": "encoder"}
    yield from _own_data(folder, "for an encoder", {"source": "photos", **frozen})


def time_algorithms(rows: int) -> None:
    from harness import CORES, random_images

    from macso.config.parts import BUILT_IN
    from macso.runs.spec import Part, Recipe, RunSpec
    from macso.training.device import set_up
    from macso.training.loop import Trainer

    data = random_images(Path(), {"train": rows, "val": 50, "test": 50}, 13, 24)
    methods = {"warm-up": {}, "plain": {}}
    for role in ("algorithm", "average"):
        methods |= {name: {role: Part(target)} for name, (target, _) in BUILT_IN[role].items()}
    network, loss = Part("macso.models.resnet:resnet8"), Part("macso.losses.nll:NLLLoss")
    for name, parts in methods.items():
        spec = RunSpec(network, Recipe(1, 96), loss, **parts)
        trainer = Trainer(spec, data, set_up("cpu", CORES))
        if name == "warm-up":
            trainer.step(*next(trainer.start_epoch()))
        else:
            timed(f"an epoch, {name}", trainer.run_epoch)


def algorithms(folder: Path, size: int) -> Found:
    """ResNet-8 on 1,000 images."""
    return call(folder, "time_algorithms", 1000 * size)


def time_predictors(rows: int) -> None:
    import torch
    from harness import CORES, random_images

    from macso.config.parts import BUILT_IN
    from macso.data.batches import Batches
    from macso.runs.folds import splits_for
    from macso.runs.spec import Part, Recipe, RunSpec
    from macso.training.build import Network
    from macso.training.device import set_up
    from macso.training.inference import predict
    from macso.training.predicting import fit_one

    data = random_images(Path(), {"train": rows, "val": 50, "test": rows}, 13, 24)
    recipe, device = Recipe(crop=2, flip=True, dropout=0.1), set_up("cpu", CORES)
    spec = RunSpec(Part("macso.models.mlp:mlp"), recipe, Part("macso.losses.nll:NLLLoss"))
    network, splits = Network(spec, data, None), splits_for(spec, data)
    test = Batches(splits.test, device)

    def fit_and_predict(target: str) -> torch.Tensor:
        with_predictor = replace(spec, predictor=Part(target))
        return predict(fit_one(with_predictor, network, network.model, 0, splits, 13), test)

    timed("predicting, plain", partial(predict, network, test))
    for name, (target, _) in BUILT_IN["predictor"].items():
        timed(f"predicting, {name}", partial(fit_and_predict, target))


def predictors(folder: Path, size: int) -> Found:
    """An MLP on 5,000 training images and 5,000 test images."""
    return call(folder, "time_predictors", 5000 * size)


def time_conformal_sets(rows: int) -> None:
    from macso.conformal import ConformalSets
    from macso.metrics import softmax

    logits, labels = made_up(rows, 37, 0)
    probs = softmax(logits)

    def fit_and_predict(score: str) -> None:
        ConformalSets(score=score).fit(probs, labels).predict(probs)

    for score in ("lac", "aps", "raps"):
        timed(f"conformal sets, {score}", partial(fit_and_predict, score))


def conformal(folder: Path, size: int) -> Found:
    """30,000 rows of 37 classes."""
    return call(folder, "time_conformal_sets", 30_000 * size)


def fit(folder: Path, size: int) -> Found:
    """2,000 rows of 18 columns."""
    call(folder, "save_table", 2000 * size)
    yield "fit", command(folder, "fit", "table.csv", "--out", "model")
    yield "score --model", command(folder, "score", "table.csv", "--model", "model")


def save_texts(rows: int) -> None:
    import pandas as pd
    from transformers import BertConfig, BertModel, BertTokenizer

    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(2000)]
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
    BertTokenizer(vocab=vocabulary).save_pretrained("bert")
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=2010, num_hidden_layers=2, **sizes)).save_pretrained("bert")
    texts = [" ".join(rng.choice(words, length)) for length in rng.geometric(1 / 14, rows)]
    pd.DataFrame({"body": texts, "label": rng.integers(7, size=rows)}).to_csv("t.csv", index=False)


def fine_tuning(folder: Path, size: int) -> Found:
    """One epoch of a BERT with two layers of 128, on 1,000 texts of 14 words on average."""
    call(folder, "save_texts", 1000 * size)
    for name, model in (("fine-tuning", {}), ("LoRA", {"lora": 8})):
        dataset = {"source": "t.csv", "text": "body", "model_source": "bert", "epochs": 1}
        datasets = {"own": dataset | {"model": {"name": "hf/bert", **model}}}
        study = {"datasets": ["own"], "methods": ["nll"], "seeds": 1}
        (folder / "s.yaml").write_text(json.dumps({"datasets": datasets, "studies": {"s": study}}))
        yield f"run, {name}", command(folder, "run", "s.yaml")


def main() -> None:
    every = study, predictions, scoring, table, fit, images, algorithms, predictors, conformal
    parts = {part.__name__: part for part in (*every, fine_tuning)}
    options = parser(__doc__, rounds=None)
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    given, results = options.parse_args(), {}
    for part in given.only:
        with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
            first, second = dict(parts[part](Path(usual), 1)), dict(parts[part](Path(large), 10))
        for name in first:
            (seconds, megabytes), (later, more) = first[name], second[name]
            results[name] = (
                {"seconds": [seconds, later], "megabytes": [megabytes, more]}
                if given.json
                else f"{seconds:.3g} s, {megabytes:.0f} MB; tenfold {later:.3g} s, {more:.0f} MB"
            )
    show(results, given.json)


if __name__ == "__main__":
    main()
