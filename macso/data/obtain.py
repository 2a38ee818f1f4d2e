"""Downloads and decodes data sets and pretrained weights, unless they are there already."""

from pathlib import Path

from macso.data import download
from macso.data import prepare as preparing
from macso.data.identity import Source
from macso.data.prepared import Prepared
from macso.data.sources import ENCODER_WEIGHTS, Encoding


def weights(path: Path, backbone: str) -> None:
    if not path.exists():  # it may have been put there by hand
        download.fetch_weights(path, backbone)


def encoder(encoding: Encoding) -> None:
    if not (encoding.folder / ENCODER_WEIGHTS).exists():
        download.fetch_encoder(encoding.folder, encoding.name)


def prepare(source: Source, device: str = "cpu") -> None:
    if not source.is_prepared:
        for path, mirrors in source.downloads.items():
            download.fetch(path, mirrors)  # checks a file that was put there by hand
    for note in preparing.prepare(source, device).notes:
        print(note)


def obtain(wanted: Source) -> Prepared:
    """All of these stages in this process, for a command that works outside the workflow."""
    for source in (source for source in wanted.lineage() if not source.is_prepared):
        if source.encoding:
            encoder(source.encoding)
        prepare(source)
    return preparing.prepare(wanted)
