"""How time and peak memory grow: `macso score` with its rows, and shift scoring with its set."""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def peak_mb() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def score(path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    from macso.report.score import score_file

    score_file(path, None, None, 15)
    return time.perf_counter() - start, peak_mb()


def shift(data: Any) -> float:
    """The memory above that of the loaded network."""
    from macso.runs.spec import Part, Recipe, RunSpec
    from macso.training.build import Network
    from macso.training.device import set_up
    from macso.training.shift import score_shifted

    device = set_up("cpu", 1)
    network = Network(RunSpec(Part("macso.models.mlp:mlp"), Recipe(), Part("")), data, None)
    before = peak_mb()
    score_shifted(network.to(device), data, device, {"temperature": {"temperature": 2}}, 15)
    return peak_mb() - before


def alone(work: Callable[[Any], Any], given: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, [given])


def main() -> None:
    from harness import parser, random_images, show  # here, to keep torch out of `score`

    given, results, rng = parser(__doc__).parse_args(), {}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        for rows in (10_000, 100_000, 1_000_000):
            logits, labels = 3 * rng.normal(size=(rows, 10)), rng.integers(0, 10, rows)
            np.savez(Path(name, "test.npz"), logits=logits.astype(np.float32), labels=labels)
            header = ",".join(["label", *(f"logit_{k}" for k in range(10))])
            table = np.column_stack([labels, logits])
            np.savetxt(Path(name, "test.csv"), table, "%.6g", ",", header=header, comments="")
            for kind in ("npz", "csv"):
                keys = (f"score_{kind}_{rows}_rows_{unit}" for unit in ("seconds", "mb"))
                results.update(zip(keys, alone(score, Path(name, f"test.{kind}")), strict=True))
    for blocks in (2, 20):
        with tempfile.TemporaryDirectory() as name:
            sizes = dict.fromkeys(["train", *map(str, range(1, blocks))], 10_000)
            data = random_images(Path(name), sizes, 100, 32)
            results[f"shift_{blocks * 10_000}_images_extra_mb"] = alone(shift, data)
    show(results, given.json)


if __name__ == "__main__":
    main()
