"""Gives an exported model's predictions on labelled data, for `macso score --model`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from macso.data.readers.arrays import kind_of
from macso.data.readers.folder_layout import layout_of
from macso.data.readers.tables import groups_in
from macso.data.tables.conversion import merged_spellings
from macso.data.tables.spelling import MISSING, match_categories
from macso.data.tables.table import Table
from macso.deploy.base_rate import BaseRate
from macso.deploy.inputs import TEXT_SCHEMA, RowOrigin, naming
from macso.deploy.model import Model, calibrated_logits
from macso.metrics.inputs import Array
from macso.predictions.base import Predictions
from macso.predictions.columns import UNASKED, Asked
from macso.system.errors import UserError
from macso.system.files import load_arrays


def predict_labelled(
    model: Model, base_rate: BaseRate | None, path: Path, split: str, asked: Asked
) -> tuple[Predictions, list[str]]:
    """Return the predictions on a file or folder, and any notes. An "ood" split has no labels."""
    logits, origin, notes = calibrated_logits(model, path, base_rate=base_rate)
    classes, groups, subgroups = model.manifest.class_names, None, {}
    with naming(path):
        if split == "ood":
            labels = np.zeros(len(logits), np.intp)
        elif (table := origin.table) is not None:
            schema = model.like.table or TEXT_SCHEMA
            labels = _table_labels(table, asked.label or schema.label, classes, notes)
            groups = groups_in(table, schema, notes, required=False)
            if schema.group and groups is None:
                notes.append(
                    f"There is no column {schema.group}, so the rows count as independent."
                )
            subgroups = asked.subgroups_in(table)
        elif asked != UNASKED:
            raise UserError("--label and --subgroups name columns, but this is not a table")
        elif path.suffix.lower() == ".npz":
            labels = _array_labels(path, len(logits), classes)
        else:
            labels = _image_labels(origin, classes, notes)
    found = Predictions.of_logits(logits, labels, groups)
    notes = notes if split == "test" else [f"In {path}: {note}" for note in notes]
    return replace(found, classes=tuple(classes), subgroups=subgroups), notes


def _class_indices(
    codes: Array, texts: Sequence[str], classes: list[str], quote: Callable[[Array], str]
) -> Array:
    """Return each row's class, given its index into ``texts``. Refuse an unknown class.

    ``quote`` says where the first of some marked rows is, and what its label is.
    """
    labels = np.array(match_categories(texts, classes))[codes]
    if (unknown := labels < 0).any():
        more = ", ..." if len(classes) > 12 else ""
        raise UserError(
            f"{quote(unknown)}, which is none of the model's classes ({', '.join(classes[:12])}"
            f"{more}). Correct or leave out such rows ({unknown.sum():,})."
        )
    return labels


def _table_labels(table: Table, name: str, classes: list[str], notes: list[str]) -> Array:
    (index,) = table.find([name])
    if index is None:
        raise UserError(
            f"it has no column '{name}' with the true classes. Name their column with --label, or "
            "use `macso predict` if they are not known."
        )
    codes, texts = table.cells(index)
    if (missing := np.isin(texts, MISSING)[codes]).any():
        raise UserError(
            f"{table.where(missing)}: {name} is missing. Leave out the rows without a label "
            f"({missing.sum():,})."
        )
    labels = _class_indices(codes, texts, classes, lambda rows: table.quote(index, rows))
    notes += merged_spellings(name, texts, match_categories(texts, classes))
    return labels


def _array_labels(path: Path, rows: int, classes: list[str]) -> Array:
    found = [values for key, values in load_arrays(path).items() if kind_of(key) == "labels"]
    if len(found) != 1:
        raise UserError("expected one array `labels` or `y` beside the inputs")
    if found[0].size != rows:
        raise UserError(
            f"there are {rows:,} inputs, but the labels have the shape {found[0].shape}"
        )
    names = found[0].ravel().astype(str).tolist()
    return _named_classes(names, classes, lambda row: f"the label of row {row}")


def _image_labels(origin: RowOrigin, classes: list[str], notes: list[str]) -> Array:
    if not (files := origin.columns.get("file")):
        raise UserError("it has no labels. Give a table with a column of labels.")
    places, layout_notes = layout_of(files, shifted=False)
    if len({split for split, _ in places.values()}) > 1:
        raise UserError("it has several splits. Name the folder of one of them.")
    if outside := [name for name in files if name not in places]:
        raise UserError(f"{outside[0]} is in no class's folder")
    notes += layout_notes
    names = [places[name][1] for name in files]
    return _named_classes(names, classes, lambda row: f"the folder of {files[row]}")


def _named_classes(names: list[str], classes: list[str], where: Callable[[int], str]) -> Array:
    """Return the index of each row's class, given its name."""

    def quote(rows: Array) -> str:
        row = int(rows.argmax())
        return f"{where(row)} is '{names[row]}'"

    texts, codes = np.unique(names, return_inverse=True)
    return _class_indices(codes, texts.tolist(), classes, quote)
