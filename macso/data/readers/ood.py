"""Out-of-distribution inputs. They take the clean set's size and scale, and need no labels."""

import io

import numpy as np

from macso.data.images import SUFFIXES
from macso.data.members import Members
from macso.data.prepared import Prepared
from macso.data.readers.arrays import add_inputs, kind_of
from macso.data.readers.folders import CLUTTER
from macso.data.splits import fixed_split
from macso.data.writer import Writer
from macso.errors import UserError
from macso.files import load_arrays

BLOCK, ROWS_AT_A_TIME = "test", 1024
KINDS = {"uint8": "images", "float32": "feature vectors"}


def _require(dtype: str, out: Writer) -> None:
    assert out.clean
    ours, theirs = (KINDS.get(name, "texts") for name in (out.clean.dtype, dtype))
    if ours != theirs or ours == "texts":
        raise UserError(
            f"these {theirs} cannot be shown to a network that was trained on its own {ours}"
        )


def _note_familiar(out: Writer) -> None:
    assert out.clean
    known = np.concatenate([out.clean.rows(block).hashes for block in out.clean.blocks])
    if count := np.isin(out.hashes(BLOCK), known).sum():
        out.notes.append(
            f"Inputs that the data set holds too, and so are not unfamiliar: {count:,}."
        )


def read_images(members: Members, out: Writer) -> None:
    """All below the folder, however they are arranged."""
    _require("uint8", out)
    skipped = []
    for name, content in members:
        if name.lower().endswith(SUFFIXES):
            out.add_file(BLOCK, content(), 0)
        elif not name.lower().endswith(CLUTTER):
            skipped.append(name)
    if skipped:
        out.notes.append(f"Files skipped, as not images: {len(skipped)} (such as {skipped[0]}).")
    _note_familiar(out)


def read_arrays(members: Members, out: Writer) -> None:
    (arrays,) = (load_arrays(io.BytesIO(content())) for _, content in members)
    keys = [key for key in arrays if kind_of(key) == "inputs"]
    if len(keys) != 1:
        raise UserError(
            f"expected one array `images` or `x`, but found {', '.join(arrays) or 'none'}"
        )
    inputs = arrays[keys[0]]
    _require("float32" if inputs.ndim == 2 else "uint8", out)
    add_inputs(BLOCK, inputs, [0] * len(inputs), out)
    _note_familiar(out)


def read_test_split(lender: Prepared, out: Writer) -> None:
    _require(lender.dtype, out)
    test, out.levels = fixed_split(lender)[1], None  # the lender has scaled its own to 8 bits
    for rows in np.array_split(test.places, 1 + len(test.places) // ROWS_AT_A_TIME):
        out.add(BLOCK, test.inputs[rows], np.zeros(len(rows)))
    _note_familiar(out)
