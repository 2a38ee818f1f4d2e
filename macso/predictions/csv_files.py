"""Reads predictions from a CSV file, as spreadsheets and scripts save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from macso.data.tables.numbers import plain_numbers
from macso.data.tables.records import Header, possible_headers, read_text
from macso.data.tables.spelling import TRUTH, category_key, match_categories
from macso.data.tables.table import Table
from macso.metrics.inputs import Array
from macso.predictions.columns import (
    ONE_HOT,
    UNASKED,
    VALUES,
    Asked,
    Contents,
    class_in,
    indices_of,
)
from macso.predictions.npz_files import from_one_hot
from macso.system.errors import UserError
from macso.system.files import safe_cell

_TRUTH = TRUTH | {"yes": "1", "no": "0"}


def _header(text: bytes, labelled: bool, label: str | None) -> Header:
    """Return the first line that names predictions, in lower case and without NumPy's `# `."""
    for header in possible_headers(text):
        names = [name.casefold().lstrip("# ") for name in header.names]
        has_truth = label or indices_of("label", names) or indices_of("correct", names)
        has_numbers = any(map(VALUES.fullmatch, names)) or indices_of("confidence", names)
        if has_numbers and (has_truth or not labelled or any(map(ONE_HOT.fullmatch, names))):
            return header._replace(names=names)
    raise UserError(
        "found no header with a `label` column, and `prob_CLASS` or `logit_CLASS` columns or "
        "`predicted` and `confidence`. The names must say which kind the numbers are. With `macso "
        "score`, --label names another column of labels, and --model predicts on a table of inputs."
    )


def _name_the_label(table: Table, label: str) -> None:
    """Rename a column to `label`, and take that role from any other column."""
    index = table.index(label)
    for other in indices_of("label", table.names):
        table.names[other] = ""
    table.names[index] = "label"


def _unguarded(text: str) -> str:
    """Return a cell without the apostrophe that macso writes to keep it from being a formula."""
    return text[1:] if text and safe_cell(text[1:]) == text else text


def _numbers(table: Table, index: int) -> Array:
    cells = table.columns[index]
    numbers = plain_numbers(cells)
    if numbers is None:
        numbers = plain_numbers(pc.replace_substring(cells, ",", "."))
    if numbers is None:  # true and false, or a mistake
        codes, texts = table.cells(index)
        digits = [_TRUTH.get(text.casefold(), text.replace(",", ".")) for text in texts]
        numbers = np.asarray(pd.to_numeric(digits, errors="coerce"), np.float64)[codes]
    if (bad := np.isnan(numbers)).any():
        if str(cells[bad.argmax()]).strip():
            raise UserError(f"{table.quote(index, bad)}, not a number")
        raise UserError(f"{table.where(bad)}: {table.names[index]} is empty")
    return numbers


def _names_in(role: str, table: Table) -> pd.Series | None:
    """Return the column that has a role, by its lines, with each name as its `category_key`."""
    columns, indices = [], indices_of(role, table.names)
    for codes, texts in map(table.cells, indices):
        keys = np.array([category_key(_unguarded(text)) for text in texts], object)
        columns.append(pd.Series(keys[codes], table.lines, object))
    if any(not column.equals(columns[0]) for column in columns):
        found = ", ".join(table.names[index] for index in indices)
        raise UserError(f"it is unclear which of the columns {found} to use; keep one")
    return columns[0] if columns else None


def _correct(table: Table) -> Array | None:
    if _names_in("correct", table) is None:
        return None
    return _numbers(table, indices_of("correct", table.names)[0])


def _groups(table: Table) -> Array | None:
    if (groups := _names_in("group", table)) is None:
        return None
    if (groups == "").any():
        raise UserError(f"line {(groups == '').idxmax()}: the group is empty")
    return groups.to_numpy(str)


def _top_label(table: Table) -> Contents:
    names = table.names
    index, *others = indices_of("confidence", names)
    if others:
        raise UserError(f"it is unclear whether to use {names[index]} or {names[others[0]]}")
    columns = [_names_in(role, table) for role in ("label", "predicted")]
    for column in columns:
        if column is not None and (column == "").any():
            raise UserError(f"line {(column == '').idxmax()}: a class is empty")
    labels, predicted = (None if column is None else column.to_numpy(str) for column in columns)
    return Contents("confidence", _numbers(table, index), labels, [], predicted, _correct(table))


def _class_columns(names: list[str], true_is_a_class: bool) -> tuple[str, dict[str, int], bool]:
    """Return the kind of the numbers, each class's column index, and `Contents.bare`."""
    matches = {index: m for index, name in enumerate(names) if (m := VALUES.fullmatch(name))}
    if not true_is_a_class and "false" not in map(class_in, matches.values()):
        matches = {index: m for index, m in matches.items() if class_in(m) != "true"}
        if not matches:
            raise UserError("the true class's probability is not enough; give every class's")
    kind = "logit" if any(match[1] for match in matches.values()) else "prob"
    classes = {index: category_key(class_in(match) or "1") for index, match in matches.items()}
    indices = [index for index, match in matches.items() if (match[1] or match[2]) == kind]
    columns = {classes[index]: index for index in indices}
    bare = any(class_in(match) is None for match in matches.values())
    if set(classes.values()) != set(columns) or (bare and len(indices) > 1):
        found = ", ".join(match[0] for match in matches.values())
        raise UserError(f"it is unclear which of {found} are the classes' columns")
    if len(columns) < len(indices):
        raise UserError("a column's name occurs twice")
    order = sorted(columns, key=lambda name: (len(name) if name.isdecimal() else 0, name))
    return kind, {name: columns[name] for name in order}, bare


def _labels(table: Table) -> pd.Series:
    """Return the name of each row's true class, from a label column or from one-hot columns."""
    if (labels := _names_in("label", table)) is not None:
        return labels
    matches = {index: m for index, name in enumerate(table.names) if (m := ONE_HOT.fullmatch(name))}
    if len(matches) < 2:
        raise UserError(
            "there is no `label` column. With `correct`, name the numbers `confidence`."
        )
    marks = [_numbers(table, index) for index in matches]
    classes = np.array([category_key(str(class_in(match))) for match in matches.values()])
    return pd.Series(classes[from_one_hot(np.column_stack(marks))], table.lines)


def _class_indices(names: pd.Series, classes: list[str]) -> Array:
    """Return each row's index in ``classes``, or -1."""
    codes, distinct = pd.factorize(names)
    return np.array(match_categories(distinct.tolist(), classes))[codes]


def from_csv(path: Path, labelled: bool = True, asked: Asked = UNASKED) -> Contents:
    """Read a CSV file. A file of predictions on an OOD set is not ``labelled``."""
    text = read_text(path)
    table = Table.from_text(text, _header(text, labelled, asked.label))
    del text
    subgroups = asked.subgroups_in(table)
    if asked.label:
        _name_the_label(table, asked.label)
    names = table.names
    if not any(map(VALUES.fullmatch, names)):
        return _top_label(table)
    as_typed = {
        x.casefold() for index in indices_of("label", names) for x in table.cells(index).texts
    }
    kind, columns, bare = _class_columns(names, bool(as_typed & set(TRUTH)))
    values = np.column_stack([_numbers(table, index) for index in columns.values()])
    if not labelled:
        return Contents(kind, values, None, list(columns), groups=_groups(table))
    classes, labels = list(columns), _labels(table)
    if len(classes) == 1:  # a binary task, whose other class is the most common other label
        is_named = _class_indices(labels, classes) == 0
        others = labels[~is_named & (labels != "")].mode()
        usual = "1" if classes == ["0"] else "0"
        classes.insert(0, others[0] if not bare and is_named.any() and len(others) else usual)
    numbers = _class_indices(labels, classes)
    if (unknown := numbers < 0).any():
        hint = f" If {kind} is the top class's, name it `confidence`." if bare else ""
        raise UserError(
            f"{table.where(unknown)}: the label {labels[unknown].iloc[0]!r} is none of the classes "
            f"{', '.join(classes[:12])}. Labels are matched by name to the {kind}_ columns.{hint}"
        )
    said = _names_in("predicted", table)
    predicted = None if said is None else _class_indices(said, classes)
    if predicted is not None and (predicted < 0).any():
        predicted = None  # some other use of the word, such as a score
    ids = next((np.array(table.texts(index)) for index in indices_of("id", names)), None)
    correct, groups = _correct(table), _groups(table)
    return Contents(
        kind, values, numbers, classes, predicted, correct, bare, ids, groups, subgroups
    )
