"""The jobs that download and decode."""

from pathlib import Path

from macso.data import download
from macso.data import prepare as preparing
from macso.data.identity import Source
from macso.data.sources import Download


def fetch(path: Path, mirrors: Download) -> None:
    download.fetch(path, mirrors)


def weights(path: Path, backbone: str) -> None:
    if not path.exists():  # it may have been put there by hand
        download.fetch_weights(path, backbone)


def prepare(source: Source) -> None:
    if not source.is_prepared:
        for origin in source.origins:
            for path, mirrors in origin.downloads.items():
                download.fetch(path, mirrors)  # checks a file that was put there by hand
    for note in preparing.prepare(source).notes:
        print(note)
