"""A few rows of a DataFrame give the same stored rows, notes and errors as any other table."""

import numpy as np
import pandas as pd
import pytest

from macso.data.tables.conversion import convert
from macso.data.tables.schema import Column, DateFormat, Schema
from macso.data.tables.table import Table
from macso.deploy.ordinary import FewRows
from macso.system.errors import UserError

SCHEMA = Schema(
    "label",
    [
        Column("age", "number", low=20, high=90),
        Column("town", "category", ["Oslo", "Rome", ""], missing=""),
        Column("rate", "number", unit="%", low=0, high=1),
        Column("code", "category", ["01", "2", "True"]),
        Column("later", "empty"),
        Column("seen", "number", low=0, high=100, part="days", origin=18262),
    ],
    dates={"seen": DateFormat()},
)
CELLS = {
    "age": [20, 55.5, 90, 91, 500, np.nan, None, "41", "1,200", "old", np.inf, True],
    "town": ["Oslo", "Rome", " rome", "Lima", "", None, np.nan],
    "rate": ["5%", "50%", 0, 0.5],
    "code": ["01", 2, True, 1, 2.0, "02", 7],
    "later": [None, 3],
    "seen": ["2020-01-05", pd.Timestamp("2020-02-01"), None, 50],
}


def outcome(function, *arguments):
    notes = []
    try:
        return function(*arguments, notes).tobytes(), notes
    except UserError as error:
        return str(error)


def test_random_frames_are_read_as_any_table_is():
    rng, quick, accepted = np.random.default_rng(0), FewRows(SCHEMA), 0
    for _ in range(400):
        rows, columns = rng.integers(1, 4), {}
        for name in rng.permutation(list(CELLS))[: 6 if rng.random() < 0.9 else 5]:
            cells = CELLS[name][: None if rng.random() < 0.3 else 2]
            spelt = name.upper() if rng.random() < 0.1 else str(name)
            columns[spelt] = [cells[n] for n in rng.integers(len(cells), size=rows)]
        frame = pd.DataFrame(columns)
        if rng.random() < 0.2:
            frame = frame.convert_dtypes()
        expected = outcome(convert, Table.from_memory(frame), SCHEMA)
        assert outcome(quick.convert, frame) == expected, frame
        accepted += isinstance(expected, tuple)
    assert 200 < accepted < 380


@pytest.mark.parametrize("dtype", ["float32", "Int64", "category", "int64[pyarrow]"])
def test_a_column_of_any_type_gives_its_values(dtype):
    schema = Schema("label", [SCHEMA.columns[0], SCHEMA.columns[3]])
    frame = pd.DataFrame({"code": [2, 2], "age": [30, 40]}).astype(dtype)
    assert FewRows(schema).convert(frame, []).tolist() == [[30, 1], [40, 1]]
