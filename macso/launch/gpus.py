"""Finds this machine's GPUs without loading torch, and shares them among local jobs."""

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
NO_DEVICES = 6  # the exit status of nvidia-smi on a machine without GPUs
SECONDS = 30  # that nvidia-smi may take


@dataclass(frozen=True)
class Card:
    """A GPU, as nvidia-smi describes it."""

    name: str  # its index or UUID, as CUDA_VISIBLE_DEVICES takes it
    uuid: str = ""  # names its lock, since two allocations on one node may each have a GPU 0
    model: str = ""
    driver: str = ""

    def __str__(self) -> str:
        return f"GPU {self.name}" + (f" ({self.model}, driver {self.driver})" if self.model else "")


def _listed() -> list[Card]:
    """Return all the GPUs that nvidia-smi lists."""
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    try:
        found = subprocess.run(command, capture_output=True, text=True, check=True, timeout=SECONDS)
    except subprocess.SubprocessError as error:
        # A broken driver lists nothing, but must not look like a machine without GPUs.
        return [] if getattr(error, "returncode", None) == NO_DEVICES else [Card("0")]
    rows = [line.split(", ") for line in found.stdout.splitlines()]
    return [Card(*row) for row in rows if len(row) == 4]


def _is_a_device(name: str) -> bool:
    return name.isdigit() or name.startswith(("GPU-", "MIG-"))


def visible() -> list[Card]:
    """Return the GPUs that CUDA_VISIBLE_DEVICES names, or all GPUs if it is not set."""
    if VARIABLE not in os.environ:
        return _listed()
    # CUDA stops at the first entry that names no device, such as -1 or SLURM's NoDevFiles.
    names = list(takewhile(_is_a_device, map(str.strip, os.environ[VARIABLE].split(","))))
    cards = _listed() if names else []
    known = {key: card for card in cards for key in (card.name, card.uuid)}
    return [replace(known.get(name, Card(name)), name=name) for name in names]


def show_only(cards: list[Card]) -> None:
    """Hide all other GPUs from subprocesses, and from this process if it has not started CUDA."""
    os.environ[VARIABLE] = ",".join(card.name for card in cards)


@contextmanager
def slot(cards: list[Card], runs_per_gpu: int, locks: Path) -> Iterator[None]:
    """Wait for a free slot on a GPU, hold it, and hide the other GPUs from this process.

    Each GPU has ``runs_per_gpu`` slots. Every GPU's first slot is taken before any second slot.
    """
    places = list(product(range(runs_per_gpu), cards))
    names = [f"{socket.gethostname()}-{card.uuid or card.name}-{place}" for place, card in places]
    with first_free([locks / slug(name) for name in names], "a place on a GPU") as chosen:
        _, card = places[chosen]
        show_only([card])
        yield
