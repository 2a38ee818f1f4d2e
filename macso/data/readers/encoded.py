"""Another prepared set, through a frozen encoder. Its blocks and splits stay as they are."""

import torch

from macso.data.encoders.base import encoder_for, text_settings
from macso.data.prepared import Prepared
from macso.data.sources import Encoding
from macso.data.writer import Writer


def read(raw: Prepared, out: Writer, encoding: Encoding, device: str) -> None:
    text = text_settings(encoding.name, encoding.folder, encoding.prompt)
    encoder = encoder_for(encoding.name, encoding.folder, raw, text)
    out.classes, out.official, out.stratify = raw.classes, raw.official, raw.stratify
    out.weights, out.trains = encoding.content(), "train" in raw.blocks
    for block in raw.blocks:
        rows = raw.rows(block)
        out.add_block(
            block, encoder.encode(raw, block, torch.device(device)), rows.labels, rows.hashes
        )
        if rows.groups is not None:
            out.groups[block] = rows.groups
    out.notes = list(raw.notes)
