"""Copies of a row stay on one side of a split. Rows that are equal by chance do not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from test_table_faults import read_pair
from test_tables import read

from macso.data.splits import split


def noise(rows=200, columns=20, levels=None, seed=0):
    rng = np.random.default_rng(seed)
    shape = rows, columns
    values = rng.integers(levels, size=shape) if levels else rng.normal(size=shape).round(4)
    return pd.DataFrame(values).add_prefix("x").assign(label=rng.integers(2, size=rows))


def shared_with_training(data, seed=0):
    """Return the share of the validation and test rows that have an equal training row."""
    train, *others = split(data, seed, None, 0.1)
    seen = {row.tobytes() for row in train.inputs[train.places]}
    return np.mean([row.tobytes() in seen for rows in others for row in rows.inputs[rows.places]])


def oversampled_flags():
    table = noise(300, 11, levels=2).drop_duplicates([f"x{n}" for n in range(11)])
    rare = table[:35].assign(label=1).sample(265, replace=True, random_state=0)
    return pd.concat([table[35:].assign(label=0), rare])


COPIED = {
    "three times": pd.concat([noise()] * 3),
    "twenty times": pd.concat([noise()] * 20),
    "a few": pd.concat([noise(), noise()[:30]]),
    "oversampled": pd.concat([noise(500, 3), *[noise(500, 3)[:5]] * 40]),
    "two columns": pd.concat([noise(columns=2)] * 3),
    "20 flags": pd.concat([noise(levels=2)] * 3),
    "9 flags": pd.concat([noise(columns=9, levels=2)] * 3),
    "oversampled flags": oversampled_flags(),
    "drawn with replacement": noise().sample(600, replace=True, random_state=0),
}


@pytest.mark.parametrize("name", COPIED)
def test_copies_stay_on_one_side(tmp_path, name):
    data = read(tmp_path, COPIED[name])
    assert [shared_with_training(data, seed) for seed in range(3)] == [0, 0, 0]
    assert any("are copies of an earlier row" in note for note in data.notes)


@pytest.mark.parametrize("group", [None, "patient"])
def test_tripled_noise_scores_as_chance(tmp_path, group):
    table = pd.concat([noise(1000)] * 3).assign(patient=np.arange(3000) // 2)
    data = read(tmp_path, table, group=group, drop=() if group else ("patient",))
    train, _, test = split(data, 0, None, 0.1)
    memory = KNeighborsClassifier(1).fit(train.inputs[train.places], train.labels)
    assert memory.score(test.inputs[test.places], test.labels) == pytest.approx(0.5, abs=0.1)
    if group:
        assert not set(table.patient.iloc[train.places]) & set(table.patient.iloc[test.places])


def test_a_record_number_hides_no_copy(tmp_path):
    numbers = np.random.default_rng(0).choice(5000, 600, replace=False) + 10_000
    train, _, test = split(
        read(tmp_path, pd.concat([noise()] * 3).assign(no=numbers)), 0, None, 0.1
    )
    assert not set(train.places % 200) & set(test.places % 200)


def with_derived_columns():
    table = noise(2000, 3, levels=5)
    derived = table.drop(columns="label").add_prefix("name of ").map("abcde".__getitem__)
    return pd.concat([table, derived], axis=1).assign(label=(table.x0 + table.x1) % 2)


def with_inactive_rows():
    table = noise(1000, 5)
    table.iloc[:400, :5] = 0
    return table


def symptoms():
    present = np.random.default_rng(0).random((2000, 12)) < 0.08
    return pd.DataFrame(present.astype(int)).add_prefix("x").assign(label=present[:, :3].any(1))


@pytest.mark.parametrize(
    ("table", "least"),
    [
        (noise(1000, 3, levels=2), 1),
        (noise(1000, 1, levels=7), 1),
        (noise(400, 5, levels=4), 0.15),  # of which 83% are distinct
        (with_derived_columns(), 0.99),
        (with_inactive_rows(), 0.3),
        (symptoms(), 0.9),
        (
            noise(2000, 8, levels=2).assign(label=lambda table: table.iloc[:, :8].sum(axis=1) % 2),
            0.9,
        ),
    ],
    ids=range(7),
)
def test_rows_that_are_equal_by_chance_are_split_like_any_others(tmp_path, table, least):
    assert shared_with_training(read(tmp_path, table)) >= least


def test_few_possible_values_get_no_note_of_copies(tmp_path):
    data = read_pair(tmp_path, noise(400, 5, levels=4), noise(100, 5, levels=4, seed=1))
    assert not any("copies" in note for note in data.notes) and not data.grouped


@pytest.mark.parametrize("group", [None, "who"])
def test_a_copied_test_file_gets_a_note(tmp_path, group):
    train, test = noise().assign(who=range(200)), noise()[:50].assign(who=range(200, 250))
    data = read_pair(tmp_path, train, test, group=group)
    assert any(
        "copies of training rows, which flatters the scores: 50 of 50" in n for n in data.notes
    )


def test_copies_that_would_join_all_groups_are_left_out(tmp_path):
    table = pd.concat([noise()] * 3).assign(patient=np.random.default_rng(0).integers(60, size=600))
    data = read(tmp_path, table, group="patient")
    rows = data.rows("train")
    assert [shared_with_training(data, seed) for seed in range(3)] == [0, 0, 0]
    assert len(np.unique(rows.inputs, axis=0)) == 200 and len(set(rows.groups)) > 50
    assert any(f"too many groups: {600 - len(rows.labels)} " in note for note in data.notes)
