"""Reads the columns of a table by which `macso score` divides the rows into subgroups."""

from collections.abc import Sequence

import numpy as np

from macso.data.tables.spelling import MISSING, category_key
from macso.data.tables.table import Table
from macso.metrics.inputs import Array
from macso.system.errors import UserError

MOST_VALUES = 50


def subgroups_in(table: Table, names: Sequence[str]) -> dict[str, Array]:
    """Return each row's value in each named column. Spellings of one value are merged."""
    found = {}
    for name in names:
        codes, texts = table.cells(table.index(name))
        spelling: dict[str, str] = {}
        values = [
            "(missing)" if text in MISSING else spelling.setdefault(category_key(text), text)
            for text in texts
        ]
        if len(spelling) > MOST_VALUES:
            raise UserError(
                f"{name} has {len(spelling):,} values, but subgroups allow {MOST_VALUES}. Add a "
                "column that puts its values into a few bands."
            )
        found[name] = np.array(values)[codes]
    return found
