"""What each penalty adds to a ResNet-56 step, and MACSO's term beside a loop over the classes.

A term's forward and backward passes are timed alone: two whole steps differ by less than noise.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import conventional
import torch
from harness import CORES, DEVICE, parser, random_images, seconds, show

from macso import losses
from macso.runs.spec import Part, Recipe, RunSpec
from macso.training.device import set_up
from macso.training.loop import Trainer

BATCH, SAMPLES = 128, 45_000


def focal_step(classes: int) -> Callable[[], object]:
    with tempfile.TemporaryDirectory() as folder:
        data = random_images(Path(folder), {"train": BATCH, "val": 2, "test": 2}, classes, 32)
        model, loss = Part("macso.models.resnet:resnet56"), Part("macso.losses.focal:FocalLoss")
        trainer = Trainer(RunSpec(model, Recipe(batch_size=BATCH), loss), data, DEVICE)
        return partial(trainer.step, *next(trainer.start_epoch()))


def measure(classes: int, rounds: int) -> dict[str, float]:
    logits = torch.randn(BATCH, classes, device=DEVICE, requires_grad=True)
    batch = (
        logits,
        torch.randint(classes, (BATCH,)).to(DEVICE),
        torch.randperm(SAMPLES)[:BATCH].to(DEVICE),
    )
    modules = {
        "macso": losses.MACSOLoss(SAMPLES, classes, 160),
        "mdca": losses.MDCALoss(),
        "mbls": losses.MbLSLoss(),
        "mmce": losses.MMCELoss(),
        "dca": losses.DCALoss(),
        "acls": losses.ACLSLoss(),
    }
    table = torch.zeros(SAMPLES, classes, device=DEVICE)
    terms = {name: module.to(DEVICE) for name, module in modules.items()}
    terms["loop"] = partial(conventional.macso, table=table, alpha=0.005)
    work = {name: (lambda term=term: term(*batch).backward(), 20) for name, term in terms.items()}
    work["step"] = focal_step(classes), 1
    turns = [{name: seconds(*job) for name, job in work.items()} for _ in range(rounds + 1)]
    times = {name: median(turn[name] for turn in turns[1:]) for name in work}
    shares = {f"{name}_percent_of_step": 100 * times[name] / times["step"] for name in modules}
    found = shares | {"macso_speedup_over_loop": times["loop"] / times["macso"]}
    return {f"{classes}_classes_{name}": value for name, value in found.items()}


if __name__ == "__main__":
    given = parser(__doc__).parse_args()
    set_up(DEVICE.type, min(CORES, 8))
    results = [measure(classes, given.rounds) for classes in (10, 100, 200)]
    show({name: value for result in results for name, value in result.items()}, given.json)
