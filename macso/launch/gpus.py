"""The GPUs of this machine, as NVIDIA's tool and the environment show them. Needs no torch."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product, takewhile
from pathlib import Path

from macso.system.files import slug
from macso.system.locks import first_free

VARIABLE = "CUDA_VISIBLE_DEVICES"
NO_DEVICES = 6  # nvidia-smi's exit status
SECONDS = 30


@dataclass(frozen=True)
class Card:
    name: str  # for CUDA_VISIBLE_DEVICES
    uuid: str = ""  # two allocations on one node may both call theirs 0
    model: str = ""
    driver: str = ""

    def __str__(self) -> str:
        return f"GPU {self.name}" + (f" ({self.model}, driver {self.driver})" if self.model else "")


def _listed() -> list[Card]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True, timeout=SECONDS)
    except subprocess.SubprocessError as error:
        # A broken driver lists nothing, and must not pass for a machine without GPUs.
        return [] if getattr(error, "returncode", None) == NO_DEVICES else [Card("0")]
    rows = [line.split(", ") for line in found.stdout.splitlines()]
    return [Card(*row) for row in rows if len(row) == 4]


def _is_a_device(name: str) -> bool:
    return name.isdigit() or name.startswith(("GPU-", "MIG-"))


def visible() -> list[Card]:
    if VARIABLE not in os.environ:
        return _listed()
    # CUDA stops at the first entry that names no device, such as -1 or SLURM's NoDevFiles.
    names = list(takewhile(_is_a_device, map(str.strip, os.environ[VARIABLE].split(","))))
    known = {key: card for card in (_listed() if names else ()) for key in (card.name, card.uuid)}
    return [replace(known.get(name, Card(name)), name=name) for name in names]


def show_only(cards: list[Card]) -> None:
    """To this process, unless it has started CUDA, and to those that it starts."""
    os.environ[VARIABLE] = ",".join(card.name for card in cards)


@contextmanager
def slot(cards: list[Card], runs_per_gpu: int, locks: Path) -> Iterator[None]:
    """Wait for a free place, filling the GPUs evenly, and hide the other GPUs from this process."""
    places = list(product(range(runs_per_gpu), cards))
    names = [f"{socket.gethostname()}-{card.uuid or card.name}-{place}" for place, card in places]
    with first_free([locks / slug(name) for name in names], "a place on a GPU") as chosen:
        show_only([places[chosen][1]])
        yield
