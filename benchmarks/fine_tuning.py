"""Fine-tunes a text model through `macso run`, and with Hugging Face's Trainer, on one CPU thread.

    python benchmarks/fine_tuning.py banking77 --work scratch

The folder holds train.csv and test.csv, with the columns `text` and `category`. The Trainer gets
the same rows, network and recipe, and pads each batch to its longest text. Times are CPU seconds,
so a busy machine hardly changes them. docs/fine-tuning.md has the results.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

from macso.config.layers import HOME, from_file
from macso.config.merge import Config
from macso.data.obtain import obtain
from macso.runs.folds import splits_for
from macso.study.experiment import Experiment
from macso.study.plan import Plan

MODEL = "hf/sentence-transformers/all-MiniLM-L6-v2"
RANK = 8


def planned(arguments: argparse.Namespace, lora: int | None) -> tuple[Path, Experiment]:
    """Write the config of a study with one run. Return its path and its experiment."""
    dataset = {
        "source": str(arguments.folder),
        "text": "text",
        "label": "category",
        "model": {"name": arguments.model, "lora": lora},
        "epochs": arguments.epochs,
        "lr": arguments.lora_lr if lora else arguments.lr,
        "train_size": arguments.rows,
    }
    name, study = (
        "lora" if lora else "full",
        {"datasets": ["texts"], "methods": ["nll"], "seeds": 1},
    )
    config = {
        "study": name,
        "device": "cpu",
        "datasets": {"texts": dataset},
        "studies": {name: study},
    }
    (file := Path(f"{name}.yaml")).write_text(yaml.safe_dump(config))
    layers = [from_file(HOME / "config.yaml"), from_file(file)]
    return file, Plan(Config(layers)).experiments[0]


def cpu_seconds(*command: str) -> float:
    """Run a command, and return the CPU time of all processes that ran below it."""
    child = subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    seconds: dict[int, float] = {}
    # The jobs are forked from a server that nobody waits for, so their times must be sampled.
    while child.poll() is None:
        with suppress(psutil.Error):
            for process in (top := psutil.Process(child.pid), *top.children(recursive=True)):
                seconds[process.pid] = sum(process.cpu_times()[:2])
        time.sleep(0.25)
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return sum(seconds.values())


def with_macso(arguments: argparse.Namespace, lora: int | None) -> dict:
    """Return the figures of a whole `macso run`, from reading the table to the report."""
    file, experiment = planned(arguments, lora)
    seconds = cpu_seconds(sys.executable, "-m", "macso", "run", str(file))
    folder = experiment.first_runs[0].folder
    stored = np.load(folder / "predictions.npz")
    return {
        "accuracy": float((stored["test_logits"].argmax(1) == stored["test_labels"]).mean()),
        "cpu_seconds": seconds,
        "memory_mb": json.loads((folder / "run.json").read_text())["cost"]["memory_bytes"] / 1e6,
        "stored_mb": (folder / "weights.safetensors").stat().st_size / 1e6,
    }


def with_trainer(arguments: argparse.Namespace) -> dict:
    """Return the figures of the Trainer, which also validates and saves after each epoch."""
    import torch
    import transformers

    torch.set_num_threads(1)
    _, experiment = planned(arguments, None)
    data, run = obtain(experiment.source), experiment.first_runs[0]
    recipe, folder = run.spec.recipe, run.weights.parent
    train, val, test = (
        [
            {"input_ids": row[row >= 0].tolist(), "labels": int(label)}
            for row, label in zip(rows.inputs[rows.places], rows.labels, strict=True)
        ]
        for rows in splits_for(run.spec, data)
    )

    class Classifier(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.trunk = transformers.AutoModel.from_pretrained(folder, add_pooling_layer=False)
            self.dropout = torch.nn.Dropout(recipe.dropout)
            self.head = torch.nn.Linear(self.trunk.config.hidden_size, len(data.classes))

        def forward(self, input_ids, attention_mask, labels):
            states = self.trunk(input_ids, attention_mask).last_hidden_state
            mean = (states * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)
            logits = self.head(self.dropout(mean))
            return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}

    steps = math.ceil(len(train) / recipe.batch_size)

    def share_of_rate(step: int) -> float:
        cosine = (1 + math.cos(math.pi * (step // steps) / recipe.epochs)) / 2
        return cosine * min(1, (step + 1) / steps / recipe.warmup)

    torch.manual_seed(0)
    model = Classifier()
    optimizer = torch.optim.AdamW(
        model.parameters(), recipe.lr, weight_decay=recipe.weight_decay, fused=True
    )
    settings = transformers.TrainingArguments(
        "trainer",
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        per_device_eval_batch_size=recipe.batch_size,
        max_grad_norm=recipe.clip,
        eval_strategy="epoch",
        save_strategy="epoch",
        save_total_limit=1,
        use_cpu=True,
        report_to="none",
    )
    trainer = transformers.Trainer(
        model,
        settings,
        transformers.DataCollatorWithPadding(transformers.AutoTokenizer.from_pretrained(folder)),
        train,
        val,
        optimizers=(optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate)),
    )
    trainer.train()
    predicted = trainer.predict(test)
    saved = next(Path("trainer").glob("*/model.safetensors"))
    return {
        "accuracy": float((predicted.predictions.argmax(1) == predicted.label_ids).mean()),
        "cpu_seconds": time.process_time(),
        "memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        "stored_mb": saved.stat().st_size / 1e6,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="a new folder for the results")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rows", type=int, help="the number of training rows; all by default")
    parser.add_argument("--lr", type=float, default=3e-4)
    parser.add_argument("--lora-lr", type=float, default=3e-3)
    ways = {
        "macso": lambda: with_macso(arguments, None),
        "lora": lambda: with_macso(arguments, RANK),
        "trainer": lambda: with_trainer(arguments),
    }
    parser.add_argument("--only", nargs="+", choices=ways, default=list(ways))
    arguments = parser.parse_args()
    arguments.folder = arguments.folder.absolute()
    arguments.work.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.work)
    for name in arguments.only:
        print(json.dumps({"way": name} | ways[name]()), flush=True)


if __name__ == "__main__":
    main()
