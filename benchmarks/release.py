"""This checkout beside release 0.1.0 on the same work: studies, scoring, Dirichlet and a report."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import yaml
from measure import MACSO, ROOT, made_up, many_methods, parser, python, show

RELEASE = "15cb759"
Homes = dict[str, Path]  # "old" and "new"
Found = Iterator[tuple[str, float]]


def studies(homes: Homes, folder: Path, _rounds: int) -> Found:
    demo = yaml.safe_load((ROOT / "config.yaml").read_text())["studies"]["demo"]
    calibrators = demo.pop("calibrators")
    configs = {"demo": {"studies": {"s": demo | {"search_seeds": 2}}}}
    configs["short"] = many_methods(10, seeds=10, epochs=10)
    for name, config in configs.items():
        seconds = {}
        for side, home in homes.items():
            (place := folder / name / side).mkdir(parents=True)
            if (name, side) == ("demo", "new"):
                config["studies"]["s"]["calibrators"] = calibrators
            (place / "s.yaml").write_text(json.dumps(config))
            cost = python(place, *MACSO, "run", "s.yaml", home=home)
            logs = [
                json.loads(p.read_text()) for p in place.glob("results/runs/*/*/*/history.json")
            ]
            in_epochs = sum(epoch["seconds"] for log in logs for epoch in log)
            seconds[side] = cost.seconds / len(logs)
            yield f"{name}_{side}_runs", len(logs)
            yield f"{name}_{side}_seconds", cost.seconds
            yield f"{name}_{side}_share_in_epochs", in_epochs / cost.cpu_seconds
        yield f"{name}_speedup", seconds["old"] / seconds["new"]


def score_a_run(side: str, rows: int, classes: int) -> None:
    """Clean, and on the 25 generated sets; raw and scaled, with all that each release measures."""
    val, test, start = made_up(rows // 2, classes, 0), made_up(rows, classes, 1), 0.0
    if side == "new":
        from macso.evaluation import scores
        from macso.predictions.base import Predictions
        from macso.system.allocator import keep_freed_memory

        keep_freed_memory()
    else:
        from macso.posthoc import scoring
        from macso.training.device import set_up

        set_up("cpu", 1)  # which keeps freed memory likewise
    for shifted in (1, 25):  # the first turn warms up
        start = time.perf_counter()
        if side == "new":
            of = Predictions.of_logits
            fitted = scores.evaluate(of(*val), of(*test), ["temperature"], 15).fitted
            for _ in range(shifted):
                scores.score_split("shift", of(*test), fitted, 15)
        else:
            fitted = scoring.fit(["temperature"], *val)
            for split, given in [("val", val), ("test", test), *[("shift", test)] * shifted]:
                scoring.score_rows(*given, fitted, 15, split=split)
    print(time.perf_counter() - start)


def scoring(homes: Homes, folder: Path, rounds: int) -> Found:
    for rows, classes in ((10_000, 10), (10_000, 100), (100_000, 10)):
        times: dict[str, list[float]] = {side: [] for side in homes}
        for side in list(homes) * rounds:
            call = f"import release; release.score_a_run({side!r}, {rows}, {classes})"
            times[side].append(float(python(folder, "-c", call, home=homes[side]).output))
        yield from _medians(f"scoring_{rows}x{classes}", times)


def fit_dirichlet() -> None:
    from macso.metrics import nll
    from macso.posthoc import DirichletCalibration

    val, (logits, labels), start = made_up(10_000, 200, 0), made_up(50_000, 200, 1), time.time()
    fitted = DirichletCalibration().fit(*val)
    print(time.time() - start, nll(fitted.predict_proba(logits), labels))


def dirichlet(homes: Homes, folder: Path, _rounds: int) -> Found:
    times = {}
    for side, home in homes.items():
        cost = python(folder, "-c", "import release; release.fit_dirichlet()", home=home)
        seconds, nll = map(float, cost.output.split())
        times[side] = [seconds]
        yield f"dirichlet_{side}_test_nll", nll
    yield from _medians("dirichlet", times)


def report(homes: Homes, folder: Path, rounds: int) -> Found:
    """Of 25 methods and 3 seeds, whose runs are scored already."""
    times: dict[str, list[float]] = {side: [] for side in homes}
    for side, home in homes.items():
        (folder / side).mkdir()
        (folder / side / "s.yaml").write_text(json.dumps(many_methods(25, seeds=3, epochs=1)))
        python(folder / side, *MACSO, "run", "s.yaml", home=home)
    for side in list(homes) * rounds:
        times[side].append(
            python(folder / side, *MACSO, "report", "s.yaml", home=homes[side]).seconds
        )
    yield from _medians("report", times)


def _medians(name: str, times: dict[str, list[float]]) -> Found:
    yield from ((f"{name}_{side}_seconds", median(found)) for side, found in times.items())
    yield f"{name}_speedup", float(np.divide(*map(median, times.values())))


def main() -> None:
    parts = {part.__name__: part for part in (studies, scoring, dirichlet, report)}
    options = parser(__doc__, rounds=3)
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    given, results = options.parse_args(), {}
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-xC", old], input=archive, check=True)
        for name in given.only:
            with tempfile.TemporaryDirectory() as folder:
                homes = {"old": Path(old), "new": ROOT}
                results.update(parts[name](homes, Path(folder), given.rounds))
    show(results, given.json)


if __name__ == "__main__":
    main()
