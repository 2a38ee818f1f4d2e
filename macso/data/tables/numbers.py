"""Numbers as people type them: with either decimal mark, thousands, currencies and gaps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from macso.data.prepared import Array
from macso.data.tables.frame import Frame
from macso.errors import UserError

GAPS = ("", "na", "n/a", "nan", "null", "none", "?", "-", "--", "–", "#n/a", "<na>", "missing")
WITH_POINT = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?%?"
WITH_COMMA = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?%?"
ORNAMENTS = "[$€£¥'\u2019 \u00a0\u202f]"
SAMPLED = 1000  # rows, that tell numbers from categories


class Readings(NamedTuple):
    """Of each row, under either decimal mark; NaN where it is no number so."""

    with_point: Array
    with_comma: Array
    gap: Array


def _parsed(texts: pd.Series, pattern: str, thousands: str) -> Array:
    fitting = texts[texts.str.fullmatch(pattern)]
    digits = fitting.str.replace(thousands, "").str.replace(",", ".").str.removesuffix("%")
    values = digits.astype(float) / np.where(fitting.str.endswith("%"), 100, 1)
    return values.reindex(texts.index).to_numpy()


def _readings(column: pd.Series) -> Readings:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return Readings(values, values, np.isnan(values))
    codes, distinct = pd.factorize(column)
    texts = pd.Series([*distinct.astype(str), ""], dtype=str).str.strip().str.lower()  # "" for -1
    gap = texts.isin(GAPS).to_numpy()
    texts = texts.str.replace(ORNAMENTS, "", regex=True).str.replace("−", "-")
    texts = texts.str.replace(r"^\((.+)\)$", r"-\1", regex=True).replace(
        {"true": "1", "false": "0"}
    )
    both = _parsed(texts, WITH_POINT, ","), _parsed(texts, WITH_COMMA, ".")
    return Readings(both[0][codes], both[1][codes], gap[codes])


def is_numeric(column: pd.Series) -> bool:
    """Four in five of the cells that are not empty; the rest are then mistakes."""
    filled = column.dropna()
    point, comma, gap = _readings(filled.iloc[:: 1 + len(filled) // SAMPLED])
    return bool((np.isnan(point) & np.isnan(comma) & ~gap).sum() <= (~gap).sum() / 5)


def _survey(
    frame: Frame, names: list[str]
) -> tuple[dict[str, Array], dict[str, Readings], set[str]]:
    """Each column's values, the readings of those that have two, and the marks that are certain."""
    found, doubtful, marks = {}, {}, set()
    for name in names:
        point, comma, gap = readings = _readings(frame.column(name))
        found[name] = np.where(np.isnan(point), comma, point)
        if (bad := ~(np.abs(found[name]) < 1e38) & ~gap).any():
            raise UserError(
                f"{frame.where(bad)}: {name} is '{frame.column(name)[bad].iloc[0]}', which is no "
                "finite number. Mend it, or list a column of codes under `categories`."
            )
        marks |= {mark for mark, x in ((".", comma), (",", point)) if (np.isnan(x) & ~gap).any()}
        if (np.abs(point - comma) > 0).any():
            doubtful[name] = readings
    return found, doubtful, marks


def numbers_in(frame: Frame, names: list[str], after_commas: bool) -> tuple[dict[str, Array], bool]:
    """With NaN for a gap; and whether the decimal mark is a comma.

    What could be read in two ways goes by the file's other numbers. ``after_commas`` says that the
    training file had decimal commas, so that 12.500 by itself may be either.
    """
    found, doubtful, marks = _survey(frame, names)
    if doubtful or after_commas or "," in marks:  # pandas' numbers do not tell 12.5 from 12.500
        frame = frame.as_typed()
        found, doubtful, marks = _survey(frame, names)
    for name, (point, comma, _) in doubtful.items():
        differ = np.abs(point - comma) > 0
        has_commas = (np.abs(point) > np.abs(comma)).any()
        if len(marks) == 2 or (not marks and (has_commas or after_commas)):
            cell = frame.column(name)[differ].iloc[0]
            raise UserError(
                f"{frame.where(differ)}: {name} is '{cell}', which may be {point[differ][0]:g} or "
                f"{comma[differ][0]:g}. Save numbers with one decimal mark, and none for thousands."
            )
        if marks == {","}:
            found[name] = comma
    return found, marks == {","}
