"""Downloads and prepares data sets and pretrained weights, unless they are there already.

The workflow runs each of these steps as a job. `obtain` runs them all in the calling process.
"""

from macso.data import download
from macso.data import prepare as preparing
from macso.data.formats import ENCODER_WEIGHTS, Encoding
from macso.data.prepared import Prepared
from macso.data.source import Source


def encoder(encoding: Encoding) -> None:
    """Download an encoder's files, unless they are there."""
    if not (encoding.folder / ENCODER_WEIGHTS).exists():
        download.fetch_encoder(encoding.folder, encoding.name)


def prepare(source: Source, device: str = "cpu") -> None:
    """Download and decode one set, and print its notes."""
    if not source.is_prepared:
        for path, mirrors in source.downloads.items():
            download.fetch(path, mirrors)  # checks a file that was put there by hand
    for note in preparing.prepare(source, device).notes:
        print(note)


def obtain(wanted: Source) -> Prepared:
    """Return a prepared set, after downloading and preparing all that it is made from."""
    for source in (source for source in wanted.lineage() if not source.is_prepared):
        if source.encoding:
            encoder(source.encoding)
        prepare(source)
    if wanted.encoding and wanted.is_tokenized:  # its runs start from the model's weights
        encoder(wanted.encoding)
    return preparing.prepare(wanted)
