"""The jobs that download and decode."""

from pathlib import Path

from macso.data import download
from macso.data.identity import Source
from macso.data.obtain import encoder, prepare, weights  # noqa: F401
from macso.data.sources import Download
from macso.launch.machine import Machine


def fetch(path: Path, mirrors: Download) -> None:
    download.fetch(path, mirrors)


def encode(source: Source, machine: Machine) -> None:
    with machine.claimed() as gpu:
        prepare(source, machine.set_up(gpu).type)
