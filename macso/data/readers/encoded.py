"""Turns another prepared set into features, by passing it through a frozen encoder."""

import torch

from macso.data.encoders.encoder import encoder_for, text_settings
from macso.data.formats import Encoding
from macso.data.prepared import Prepared
from macso.data.writer import Writer


def read(raw: Prepared, out: Writer, encoding: Encoding, device: str) -> None:
    """Add the features of every row of ``raw``. Blocks, labels, groups and times are kept."""
    text = text_settings(encoding.name, encoding.folder, encoding.prompt)
    encoder = encoder_for(encoding.name, encoding.folder, raw, text)
    out.classes, out.official, out.stratify = raw.classes, raw.official, raw.stratify
    out.weights, out.trains = encoding.content(), "train" in raw.blocks
    for block in raw.blocks:
        rows = raw.rows(block)
        features = encoder.encode(raw, block, torch.device(device))
        out.add_block(block, features, rows.labels, rows.hashes)
        if rows.groups is not None:
            out.groups[block] = rows.groups
        if rows.times is not None:
            out.times[block] = rows.times
    out.notes = list(raw.notes)
