"""All that needs a GPU, within 8 minutes: its tests, the self-check, and the manual's table.

It needs neither Snakemake nor pydantic. The tests and the self-checks run side by side, since they
mostly compile. The benchmarks then take turns, and find the compiler's cache warm.
"""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import CORES, DEVICE, ON_GPU, parser

from macso.system.errors import exit_on_user_error
from macso.training.probe import probe, torch_build
from macso.training.record import describe

ROOT = Path(__file__).parents[1]
SECONDS, CHECKING_SECONDS = 465, 250
TESTS = "tests/test_training.py", "tests/test_selfcheck.py"
PYTEST = "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider"


def python(deadline: float, *arguments: str) -> tuple[bool, str]:
    """Whether it succeeded in time, and its output. What went wrong is printed."""
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, *arguments], cwd=ROOT, process_group=0, **pipes)
    try:
        output, errors = process.communicate(timeout=max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        output, errors = "", "It did not end in time."
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    if process.wait():
        print(" ".join(arguments)[:200], output[-3000:], errors[-3000:], sep="\n", file=sys.stderr)
    return process.returncode == 0, output


def benchmark(deadline: float, command: str) -> dict[str, Any]:
    script, *options = command.split()
    succeeded, output = python(deadline, f"benchmarks/{script}", *options, "--json")
    return json.loads(output) if succeeded else {}


def gpu_tests(deadline: float) -> tuple[bool, str]:
    _, listing = python(deadline, *PYTEST, "--collect-only", *TESTS)
    tests = [line for line in listing.splitlines() if "::" in line]
    shares = min(max(CORES // 2, 1), 8, len(tests))
    with ThreadPoolExecutor(8) as pool:
        parts = [pool.submit(python, deadline, *PYTEST, *tests[n::shares]) for n in range(shares)]
    results = [part.result() for part in parts]
    summaries = [output.splitlines()[-1] if output else "no result" for _, output in results]
    return bool(tests) and all(succeeded for succeeded, _ in results), "; ".join(summaries)


def as_options(execution: dict[str, Any]) -> str:
    options = " --compile" if execution.get("compiled") else ""
    return options + ("" if execution.get("channels_last") else " --channels-first")


def main() -> None:
    options = parser(__doc__, rounds=None)
    options.add_argument("--rehearse", action="store_true", help="tiny sizes, on any device")
    given, start = options.parse_args(), time.monotonic()
    if not given.rehearse:
        if not ON_GPU:
            sys.exit(f"Error: {torch_build()}, sees no GPU. --rehearse tries this script without.")
        with exit_on_user_error():
            probe()
    cifar, tiny = ("resnet8",) * 2 if given.rehearse else ("resnet56", "resnet50_tiny")
    with ThreadPoolExecutor() as pool:
        tests = pool.submit(gpu_tests, start + CHECKING_SECONDS)
        checks = {
            name: pool.submit(benchmark, start + CHECKING_SECONDS, f"selfcheck.py --network {name}")
            for name in dict.fromkeys((cifar, tiny))
        }
    chosen = {name: check.result() for name, check in checks.items()}
    print(f"Tests: {tests.result()[1]}", file=sys.stderr)  # now, in case the rest is cut short
    training = {name: f"training.py --network {name}{as_options(chosen[name])}" for name in chosen}
    rows = [
        ("ResNet-56 training", "5×", training[cifar]),
        ("Tiny-ImageNet ResNet-50 training", "2.5×", training[tiny]),
        ("corrupted-set evaluation", "5×", "inference.py"),
        ("MACSO's share of a step", "2%", "penalties.py"),
        ("ResNet-56 training, four runs on the GPU", "8×", f"{training[cifar]} --share 4"),
    ]
    if given.rehearse:
        rows = [("ResNet-8 training", "", f"{training[cifar]} --steps 1 --rounds 1")]
        rows.append(("corrupted-set evaluation", "", "inference.py --images 100 --rounds 1"))
    found = [benchmark(start + SECONDS, command) for _, _, command in rows]
    if given.json:
        results = dict(zip((work for work, _, _ in rows), found, strict=True))
        print(json.dumps({"tests": tests.result()[1], "self-checks": chosen, **results}, indent=2))
    else:
        print(f"Measured on {describe(DEVICE)}, with {torch_build()}.")
        for name, execution in chosen.items():
            print(f"Self-check of {name}: {execution.get('reason', 'no result')}")
        print("\n| Work | Target | Measured | Command |\n|---|---|---|---|")
        for (work, target, command), result in zip(rows, found, strict=True):
            print(f"| {work} | {target} | {figure(result)} | `{command}` |")
    sys.exit(0 if tests.result()[0] and all(chosen.values()) and all(found) else 1)


def figure(result: dict[str, Any]) -> str:
    if "speedup" in result:
        return f"**{result['speedup']:.1f}×**"
    shares = [f"{value:.2g}%" for name, value in result.items() if "macso_percent" in name]
    return ", ".join(shares) or "no result"


if __name__ == "__main__":
    main()
