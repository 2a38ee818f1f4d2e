"""Spreads the jobs of one machine over its GPUs, before torch is imported."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from macso.files import slug

VARIABLE = "CUDA_VISIBLE_DEVICES"


def visible() -> list[str]:
    if VARIABLE in os.environ:  # CUDA stops at the first entry that names no device
        names = (name.strip() for name in os.environ[VARIABLE].split(","))
        return list(takewhile(lambda name: name and not name.startswith("-"), names))
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    return found.stdout.split() if found.returncode == 0 else []


@contextmanager
def slot(gpus: list[str], runs_per_gpu: int, locks: Path) -> Iterator[None]:
    """Wait for a free place, filling the GPUs evenly, and hide the other GPUs from this process."""
    while gpus:
        for place, gpu in product(range(runs_per_gpu), gpus):
            locks.mkdir(parents=True, exist_ok=True)
            lock = FileLock(locks / slug(f"{socket.gethostname()}-{gpu}-{place}"))
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                continue
            with held:
                os.environ[VARIABLE] = gpu
                yield
            return
        time.sleep(0.5)
    yield
