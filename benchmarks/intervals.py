"""How often the report's 95% intervals hold the true difference, on real runs.

MLPs are trained on 4,000 Fashion-MNIST images. The 60,000 that they never see are cut into disjoint
test sets, and the seeds into disjoint groups. The truth is the mean over all of both.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy.stats import t as student

from macso import metrics
from macso.config.parts import grid
from macso.data.formats import FORMATS
from macso.data.members import Members, locate
from macso.data.prepared import Prepared
from macso.data.readers.fashion import FILES, from_idx
from macso.data.writer import Writer
from macso.metrics import resampled
from macso.posthoc import TemperatureScaling
from macso.runs.spec import Recipe, RunSpec
from macso.training.device import set_up
from macso.training.loop import Trainer
from macso.verdicts.statistics import paired

NAMES = ("ece", "sce", "brier", "accuracy")
METHODS = [
    ("nll", None),
    ("focal", None),
    ("label-smoothing", None),
    ("focal", "mdca"),
    ("focal", "macso"),
]
RECIPE = Recipe(epochs=20, batch_size=128, milestones=(10, 15), train_size=4000, val_share=0.2)


def unseen_as_test(source: Path, folder: Path) -> Prepared:
    kind = FORMATS["fashion-mnist"]
    contents = Members(locate(source, kind), kind.members).load(*FILES)
    many, many_labels, few, few_labels = (from_idx(contents[name]) for name in FILES)
    with ExitStack() as closing:
        out = Writer(folder, None, None, None, closing, classes=list("0123456789"))
        out.add("train", few[..., None], few_labels)
        out.add("test", many[..., None], many_labels)
        out.finish()
    return Prepared.open(folder)


def trained(data: Prepared, loss: str, penalty: str | None, seed: int) -> tuple[np.ndarray, float]:
    """The test logits, and the temperature."""
    (model,) = grid("model", {"name": "mlp", "width": 128})
    (task,) = grid("loss", {"name": loss})
    extra = grid("penalty", {"name": penalty})[0].part if penalty else None
    spec = RunSpec(model.part, RECIPE, task.part, extra, 1.0, seed=seed)
    trainer = Trainer(spec, data, torch.device("cpu"))
    while trainer.epoch < RECIPE.epochs:
        trainer.run_epoch()
    val, test = trainer.kept_logits()
    return test.numpy(), TemperatureScaling().fit(val, trainer.val.rows.labels).temperature


def scored(logits: np.ndarray, labels: np.ndarray, rows: int) -> np.ndarray:
    """By metric and test set: the value, followed by its values under the weightings."""
    probs, weights = metrics.softmax(logits), resampled.weightings(rows)
    sets = [(probs[n : n + rows], labels[n : n + rows]) for n in range(0, len(labels), rows)]
    functions = [(getattr(metrics, name), getattr(resampled, name)) for name in NAMES]
    return np.array(
        [[[plain(*s), *quick(*s, weights)] for s in sets] for plain, quick in functions]
    )


def held(gaps: np.ndarray, seeds: int, rows: int) -> list[tuple[bool, bool]]:
    """For each test set and group of seeds: whether ours holds, and one over seeds alone."""
    truth, found = gaps[..., 0].mean(), []
    for group, test_set in product(np.split(gaps, len(gaps) // seeds), range(gaps.shape[1])):
        difference = paired(group[:, test_set, 0], group[:, test_set, 1:], rows)
        low, high = difference.interval
        alone = student.ppf(0.975, seeds - 1) * difference.of_seeds**0.5
        found.append((low <= truth <= high, abs(difference.mean - truth) <= alone))
    return found


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("source", type=Path, help="a folder with Fashion-MNIST's four files")
    options.add_argument("--seeds", type=int, default=40, help="a multiple of 10")
    given = options.parse_args()
    set_up("cpu", 1)
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        data = unseen_as_test(given.source, Path(folder))
        labels = data.rows("test").labels
        for method, seed in product(METHODS, range(given.seeds)):
            logits, temperature = trained(data, *method, seed)
            for rows in (600, 4000):
                scores[method, rows, "raw"].append(scored(logits, labels, rows))
                scores[method, rows, "scaled"].append(scored(logits / temperature, labels, rows))
    print(f"Held, and (in brackets) held by seeds alone: {', '.join(NAMES)}")
    for side, rows, seeds in product(("raw", "scaled"), (600, 4000), (5, 10)):
        baseline, *others = (np.array(scores[method, rows, side]) for method in METHODS)
        shares = [
            np.mean(
                [held((other - baseline)[:, metric], seeds, rows) for other in others], axis=(0, 1)
            )
            for metric in range(len(NAMES))
        ]
        cells = "  ".join(f"{ours:.1%} ({alone:.0%})" for ours, alone in shares)
        print(f"{side:<7}{rows:>5} rows {seeds:>3} seeds  {cells}")


if __name__ == "__main__":
    main()
