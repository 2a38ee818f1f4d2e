"""Reads inputs that have no labels: out-of-distribution (OOD) sets, and inputs to predict on.

They are converted to the size and scale of the clean set, which the network was trained on. All
rows go into one block, and get the label 0.
"""

import io

import numpy as np

from macso.data.images import SUFFIXES
from macso.data.members import Members
from macso.data.prepared import Array, InputKind, Prepared
from macso.data.readers.arrays import add_inputs, kind_of
from macso.data.readers.folders import CLUTTER
from macso.data.splits import fixed_split
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.files import load_arrays

BLOCK, ROWS_AT_A_TIME = "test", 1024


def require_kind(kind: InputKind, out: Writer) -> None:
    """Refuse inputs of another kind than the network takes."""
    assert out.clean
    if kind.noun != out.clean.kind.noun:
        raise UserError(f"these are {kind.noun}, but the network takes {out.clean.kind.noun}")


def _note_familiar(out: Writer) -> None:
    """Note how many of the inputs also occur in the clean set."""
    assert out.clean
    known = [out.clean.rows(block).hashes for block in out.clean.blocks]
    if known and (count := np.isin(out.hashes(BLOCK), np.concatenate(known)).sum()):
        out.notes.append(f"Inputs that are in the data set too, and so not unfamiliar: {count:,}.")


def read_images(members: Members, out: Writer) -> None:
    """Add every image below a folder, however its subfolders are arranged."""
    require_kind(InputKind.IMAGES, out)
    skipped = []
    for name, content in members:
        if name.lower().endswith(SUFFIXES):
            out.add_file(BLOCK, content(), 0)
        elif not name.lower().endswith(CLUTTER):
            skipped.append(name)
    if skipped:
        out.notes.append(
            f"Files skipped that are not images: {len(skipped)} (such as {skipped[0]})."
        )
    _note_familiar(out)


def read_arrays(members: Members, out: Writer) -> None:
    """Add the only array of inputs in an `.npz` file."""
    (arrays,) = (load_arrays(io.BytesIO(content())) for _, content in members)
    keys = [key for key in arrays if kind_of(key) == "inputs"]
    if len(keys) != 1:
        found = ", ".join(arrays) or "none"
        raise UserError(f"expected one array `images` or `x`, but found {found}")
    add_array(arrays[keys[0]], out)
    _note_familiar(out)


def add_array(inputs: Array, out: Writer) -> None:
    require_kind(InputKind.FEATURES if inputs.ndim == 2 else InputKind.IMAGES, out)
    add_inputs(BLOCK, inputs, [0] * len(inputs), out)


def read_table(members: Members, out: Writer) -> None:
    """Add the rows of a table, read by the clean set's schema."""
    from macso.data.readers import tables  # pandas is slow to import
    from macso.data.tables import conversion, copies

    if not (out.clean and out.table and members.source):
        raise UserError("a table can stand only beside another table")
    table = conversion.read_later_file(members.source, out.table)
    inputs, labels = conversion.convert(table, out.table, out.notes), np.zeros(len(table), int)
    keys = copies.copy_keys(inputs, labels, out.table.columns)
    tables.add_rows(BLOCK, inputs, labels, keys, out)
    if out.clean.grouped:
        groups = tables.groups_in(table, out.table, out.notes, required=False)
        out.groups[BLOCK] = copies.linked(keys, groups)
    out.notes += table.notes + tables.empty_row_notes(table)
    _note_familiar(out)


def read_test_split(parent: Prepared, out: Writer) -> None:
    """Add the test rows of another prepared data set."""
    require_kind(parent.kind, out)
    assert out.clean
    test, out.levels = fixed_split(parent)[1], None  # the parent's images have 8 bits already
    if parent.kind is out.clean.kind is InputKind.TEXTS:
        texts, indices = parent.texts(), test.inputs[test.places, 0]
        out.add_texts(BLOCK, [texts[index] for index in indices], np.zeros_like(test.labels))
    elif parent.kind is InputKind.TABLES or parent.kind.is_text:
        raise UserError("each data set numbers words and categories in its own way; give a file")
    else:
        for rows in np.array_split(test.places, 1 + len(test.places) // ROWS_AT_A_TIME):
            out.add(BLOCK, test.inputs[rows], np.zeros(len(rows)), framed=bool(parent.framed_for))
    _note_familiar(out)


READERS = {"table": read_table, "arrays": read_arrays, "images": read_images}  # by `format_of`
