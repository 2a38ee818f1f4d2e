"""Times whole commands. This loads no torch, since a child's peak memory starts at its parent's."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).absolute().parents[1]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MACSO = "-m", "macso"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # of its largest process
    output: str


def parser(description: str | None, rounds: int | None = 5) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--json", action="store_true", help="print JSON")
    if rounds:
        options.add_argument("--rounds", type=int, default=rounds, help="turns; the median counts")
    return options


def python(folder: Path, *arguments: object, home: Path = ROOT) -> Cost:
    """In ``folder``, with the macso that lies in ``home``."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(home), str(ROOT / "benchmarks")])}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(log.read())
        return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3, log.read())


def made_up(rows: int, classes: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Logits and labels of an overconfident network, with each class off in its own way."""
    rng = np.random.default_rng(seed)
    scale, bias = np.random.default_rng(classes).standard_normal((2, classes), np.float32)
    logits, labels = rng.standard_normal((rows, classes), np.float32), np.empty(rows, int)
    logits[np.arange(rows), rng.integers(classes, size=rows)] += rng.gamma(4, 1.9, rows)
    for start in range(0, rows, 1000):
        part = logits[start : start + 1000]
        labels[start : start + 1000] = (part + rng.gumbel(size=part.shape)).argmax(1)
        part[:] = part * (1.6 + 0.2 * scale) + 0.3 * bias
    return logits, labels


def save_predictions(folder: Path, rows: int, classes: int, seed: int = 0) -> None:
    """As test.npz and val.npz. Every seed has the same labels."""
    for number, split in enumerate(("test", "val")):
        logits, labels = made_up(rows, classes, number)
        if seed:
            logits += np.random.default_rng(seed).standard_normal(logits.shape, np.float32)
        np.savez(folder / split, logits=logits, labels=labels)


def many_methods(count: int, seeds: int, epochs: int) -> dict[str, Any]:
    """A config of short runs, which the first release can run too."""
    methods = {f"m{n}": {"loss": {"name": "focal", "gamma": n / 8}} for n in range(1, count)}
    study = {"datasets": ["short"], "methods": ["nll", *methods], "seeds": seeds}
    data = {"base": "fashion-mini", "epochs": epochs, "resources": {"gpu": 0}}
    return {"datasets": {"short": data}, "methods": methods, "studies": {"s": study}}


def show(results: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        for name, value in results.items():
            print(f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}")
