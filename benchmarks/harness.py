"""Times rivals in turns, each in a process of its own, since allocator settings are per process."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))  # runs from a checkout, with nothing installed

import measure
import numpy as np
import torch

from macso.data.prepared import Prepared
from macso.data.writer import Writer
from macso.runs.spec import Part, Recipe, RunSpec
from macso.training.record import describe

CORES, parser = measure.CORES, measure.parser
# Unlike `is_available`, this leaves a forked self-check free to start CUDA.
DEVICE = torch.device("cuda" if torch.cuda.device_count() else "cpu")
ON_GPU = DEVICE.type == "cuda"
# network: classes, image size, batch size
NETWORKS = {"resnet56": (10, 32, 128), "resnet50_tiny": (200, 64, 64), "resnet8": (10, 32, 128)}
MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
STEPS_AN_EPOCH = 100 if ON_GPU else 4  # MACSO's table, and so the compiled step, depends on it
Work = Callable[[], object]


def spec_of(network: str, precision: str = "float32") -> RunSpec:
    """FL+MACSO, in the paper's recipe."""
    recipe = Recipe(
        160, NETWORKS[network][2], crop=4, flip=True, mean=MEAN, std=STD, precision=precision
    )
    losses = Part("macso.losses.focal:FocalLoss"), Part("macso.losses.macso:MACSOLoss")
    return RunSpec(Part(f"macso.models.resnet:{network}"), recipe, *losses, beta=1.0)


def random_images(folder: Path, blocks: dict[str, int], classes: int, size: int) -> Prepared:
    """What the pixels show does not change the time."""
    rng = np.random.default_rng(0)
    with ExitStack() as closing:
        out = Writer(folder, None, None, None, closing, classes=list(map(str, range(classes))))
        for block, rows in blocks.items():
            images = rng.integers(0, 256, (rows, size, size, 3), np.uint8)
            out.add(block, images, rng.integers(0, classes, rows))
        out.finish()
    data = Prepared.open(folder)
    assert data
    return data


def seconds(work: Work, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    if ON_GPU:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def _serve(set_up: Callable[[], Work], pipe: Connection) -> None:
    work = set_up()
    while pipe.recv():
        pipe.send(seconds(work))


def race(rivals: dict[str, list[Callable[[], Work]]], rounds: int) -> dict[str, float]:
    """Each rival's median seconds per piece of work. A rival's processes work at the same time."""
    context = multiprocessing.get_context("spawn")
    pipes: dict[str, list[Connection]] = {name: [] for name in rivals}
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for name, set_ups in rivals.items():
        for set_up in set_ups:
            ours, theirs = context.Pipe()
            context.Process(target=_serve, args=(set_up, theirs)).start()
            theirs.close()
            pipes[name].append(ours)
    for turn in range(rounds + 2):
        more = turn <= rounds
        for name in rivals:
            for pipe in pipes[name]:
                pipe.send(more)
            if more:
                times[name].append(max(pipe.recv() for pipe in pipes[name]) / len(pipes[name]))
    return {name: median(found[1:]) for name, found in times.items()}  # the first turn warms up


def show(results: dict[str, Any], as_json: bool) -> None:
    machine = {"device": describe(DEVICE), "cores": CORES, "torch": torch.__version__}
    measure.show(machine | results, as_json)
