"""Turns another prepared set into a frozen encoder's features, or a text model's tokens."""

from collections.abc import Iterable

import numpy as np
import torch

from macso.data.encoders.encoder import encoder_for, text_settings
from macso.data.encoders.texts import PADDING
from macso.data.formats import Encoding
from macso.data.prepared import Array, Prepared
from macso.data.writer import Writer


def _equally_wide(blocks: list[Array]) -> list[Array]:
    """Pad the blocks of token ids to the length of the longest text in any of them."""
    width = max(block.shape[1] for block in blocks)
    return [np.pad(x, [(0, 0), (0, width - x.shape[1])], constant_values=PADDING) for x in blocks]


def read(raw: Prepared, out: Writer, encoding: Encoding, device: str) -> None:
    """Add the features of every row of ``raw``. Blocks, labels, groups and times are kept."""
    text = text_settings(encoding.name, encoding.folder, encoding.prompt)
    encoder = encoder_for(encoding.name, encoding.folder, raw, text, encoding.fine_tuned)
    out.classes, out.official, out.stratify = raw.classes, raw.official, raw.stratify
    out.weights, out.trains = encoding.content(), "train" in raw.blocks
    blocks: Iterable[Array] = (encoder.encode(raw, x, torch.device(device)) for x in raw.blocks)
    if encoding.fine_tuned:
        blocks = _equally_wide(list(blocks))
    for block, features in zip(raw.blocks, blocks, strict=True):
        rows = raw.rows(block)
        out.add_block(block, features, rows.labels, rows.hashes)
        if rows.groups is not None:
            out.groups[block] = rows.groups
        if rows.times is not None:
            out.times[block] = rows.times
    out.notes = list(raw.notes)
