"""A table in any dialect is read exactly as it was generated, or refused with its line."""

import random
import re

import numpy as np
import pytest
from dialects import write_table

from macso.data.formats import Columns
from macso.data.readers.tables import load
from macso.data.source import Origin
from macso.system.errors import UserError


def loaded(path, text):
    path.write_bytes(text)
    return load(Origin("table", "", "", path).members(), Columns("outcome"))


def assert_read_as_written(found, written):
    train = found.splits["train"]
    assert [found.classes[label] for label in train.labels] == written.labels
    assert train.table.lines.tolist() == written.lines
    assert sorted(found.schema.input_names) == sorted(written.columns)
    for column, values in zip(found.schema.columns, train.inputs.T, strict=True):
        expected = written.columns[column.name]
        if isinstance(expected[0], str):
            assert [column.categories[int(value)] for value in values] == list(expected)
        else:
            np.testing.assert_allclose(values, expected, rtol=1e-6)


@pytest.mark.parametrize("first", range(0, 400, 100))
@pytest.mark.heavy
def test_a_sound_table_is_read_exactly(tmp_path, first):
    for seed in range(first, first + 100):
        written = write_table(random.Random(seed))
        assert_read_as_written(loaded(tmp_path / "t.csv", written.text), written)


def test_a_broken_row_is_refused_with_its_line(tmp_path):
    for seed in range(300):
        written = write_table(rng := random.Random(seed))
        line, lines = rng.choice(written.lines[1:]), written.text.splitlines(keepends=True)
        separator, row = written.separator.encode(), lines[line - 1]
        longer, shorter = b"7" + separator + row, b"7" + written.ending.encode() + row
        lines[line - 1] = rng.choice([longer, shorter, b'"7"x' + separator + row])
        with pytest.raises(UserError) as refusal:
            loaded(tmp_path / "t.csv", b"".join(lines))
        assert re.search(rf"\bline {line}\b", str(refusal.value)), seed
