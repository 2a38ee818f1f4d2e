"""Predictions in a CSV file, as spreadsheets and scripts save them."""

from pathlib import Path

import numpy as np
import pandas as pd

from macso.data.tables.csv_file import TRUTH, Header, headers, plain, rows_below
from macso.errors import UserError
from macso.evaluation.columns import ONE_HOT, VALUES, Contents, class_in, places_of, role_of
from macso.evaluation.predictions_npz import from_one_hot
from macso.metrics.inputs import Array

NAMED = ("label", "label if no other", "predicted", "correct", "id")  # columns that hold no numbers


def _header(path: Path, labelled: bool) -> Header:
    """With its names in lower case."""
    for header in headers(path):
        names = [name.casefold() for name in header.names]
        has_truth = places_of("label", names) or places_of("correct", names)
        has_numbers = any(map(VALUES.fullmatch, names)) or places_of("confidence", names)
        if has_numbers and (has_truth or not labelled or any(map(ONE_HOT.fullmatch, names))):
            return header._replace(names=names)
    raise UserError(
        "found no header with a `label` column, and `prob_CLASS` or `logit_CLASS` columns or "
        "`predicted` and `confidence`. The names must say which kind the numbers are."
    )


def _numbers(column: pd.Series, name: str) -> Array:
    numbers = column
    if column.dtype.kind not in "fi":  # decimal commas, or a mistake
        numbers = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
    if numbers.isna().any():
        line = numbers.isna().idxmax()
        found = column[line]
        cause = "is empty" if pd.isna(found) else f"is '{found}', not a number"
        raise UserError(f"line {line}: {name} {cause}")
    return numbers.to_numpy(np.float64)


def _names_in(role: str, table: pd.DataFrame, names: list[str]) -> pd.Series | None:
    """The column that has a role, with each class's name in its plain form."""
    columns = []
    for place in places_of(role, names):
        given = table[place].fillna("")
        columns.append(given.map({text: plain(text) for text in given.unique()}))
    if any(not column.equals(columns[0]) for column in columns):
        found = ", ".join(names[place] for place in places_of(role, names))
        raise UserError(f"it is unclear which of the columns {found} to use; keep one")
    return columns[0] if columns else None


def _correct(table: pd.DataFrame, names: list[str]) -> Array | None:
    column = _names_in("correct", table, names)
    return None if column is None else _numbers(column.replace({"yes": "1", "no": "0"}), "correct")


def _top_label(table: pd.DataFrame, names: list[str]) -> Contents:
    place, *others = places_of("confidence", names)
    if others:
        raise UserError(f"it is unclear whether to use {names[place]} or {names[others[0]]}")
    columns = [_names_in(role, table, names) for role in ("label", "predicted")]
    for column in columns:
        if column is not None and (column == "").any():
            raise UserError(f"line {(column == '').idxmax()}: a class is empty")
    labels, predicted = (None if column is None else column.to_numpy(str) for column in columns)
    confidence = _numbers(table[place], names[place])
    return Contents("confidence", confidence, labels, [], predicted, _correct(table, names))


def _class_columns(names: list[str], true_is_a_class: bool) -> tuple[str, dict[str, int], bool]:
    """The kind of numbers, each class's column, and whether that is one without a class's name."""
    matches = {place: m for place, name in enumerate(names) if (m := VALUES.fullmatch(name))}
    if not true_is_a_class and "false" not in map(class_in, matches.values()):
        matches = {place: m for place, m in matches.items() if class_in(m) != "true"}
        if not matches:
            raise UserError("the true class's probability is not enough; give every class's")
    kind = "logit" if any(match[1] for match in matches.values()) else "prob"
    classes = {place: plain(class_in(match) or "1") for place, match in matches.items()}
    places = [place for place, match in matches.items() if (match[1] or match[2]) == kind]
    columns = {classes[place]: place for place in places}
    bare = any(class_in(match) is None for match in matches.values())
    if set(classes.values()) != set(columns) or (bare and len(places) > 1):
        found = ", ".join(match[0] for match in matches.values())
        raise UserError(f"it is unclear which of {found} are the classes' columns")
    if len(columns) < len(places):
        raise UserError("a column's name occurs twice")
    order = sorted(columns, key=lambda name: (len(name) if name.isdecimal() else 0, name))
    return kind, {name: columns[name] for name in order}, bare


def _labels(table: pd.DataFrame, names: list[str]) -> pd.Series:
    if (labels := _names_in("label", table, names)) is not None:
        return labels
    matches = {place: m for place, name in enumerate(names) if (m := ONE_HOT.fullmatch(name))}
    if len(matches) < 2:
        raise UserError(
            "there is no `label` column. With `correct`, name the numbers `confidence`."
        )
    marks = [_numbers(table[place].astype(str).map(plain), names[place]) for place in matches]
    classes = np.array([plain(str(class_in(match))) for match in matches.values()])
    return pd.Series(classes[from_one_hot(np.column_stack(marks))], table.index)


def from_csv(path: Path, labelled: bool = True) -> Contents:
    header = _header(path, labelled)
    names = header.names
    table = rows_below(path, header, (n for n, name in enumerate(names) if role_of(name) in NAMED))
    if not any(map(VALUES.fullmatch, names)):
        return _top_label(table, names)
    as_typed = {
        str(text).strip().casefold()
        for p in places_of("label", names)
        for text in table[p].unique()
    }
    kind, columns, bare = _class_columns(names, bool(as_typed & set(TRUTH)))
    values = np.column_stack([_numbers(table[place], names[place]) for place in columns.values()])
    if not labelled:
        return Contents(kind, values, None, list(columns))
    classes, labels = list(columns), _labels(table, names)
    if len(classes) == 1:  # a binary task: beside a named class, the commonest other label
        others = labels[~labels.isin([*classes, ""])].mode()
        named = not bare and (labels == classes[0]).any()
        usual = "1" if classes == ["0"] else "0"
        classes.insert(0, others[0] if named and len(others) else usual)
    number = {name: place for place, name in enumerate(classes)}
    unknown = ~labels.isin(classes)
    if unknown.any():
        line = unknown.idxmax()
        hint = f" If {kind} is the top class's, name it `confidence`." if bare else ""
        raise UserError(
            f"line {line}: the label {labels[line]!r} is none of the classes "
            f"{', '.join(classes[:12])}. Labels are matched by name to the {kind}_ columns.{hint}"
        )
    predicted = _names_in("predicted", table, names)
    if predicted is not None and not predicted.isin(classes).all():
        predicted = None  # some other use of the word, such as a score
    return Contents(
        kind,
        values,
        labels.map(number).to_numpy(),
        classes,
        None if predicted is None else predicted.map(number).to_numpy(),
        _correct(table, names),
        bare,
        next((table[place].to_numpy(str) for place in places_of("id", names)), None),
    )
