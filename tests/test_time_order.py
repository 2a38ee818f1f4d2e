"""With `time`, the validation and test rows of a table are its latest."""

import encoders
import numpy as np
import pandas as pd
import pytest
from test_dates import moments, parts
from test_encoders import encoded, texts
from test_table_faults import read_pair
from test_tables import patients, read

from macso.data.splits import split, validation_notes
from macso.system.errors import UserError

ORDER = np.random.default_rng(0).permutation(200)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(ORDER, "D")


def ranks(data, seed=0, train_size=None, imbalance=None):
    """Return the ranks in time of the training, validation and test rows."""
    return [sorted(ORDER[rows.places]) for rows in split(data, seed, train_size, 0.1, imbalance)]


@pytest.mark.parametrize(
    ("at", "drop", "is_input"),
    [
        (DAYS, (), True),
        (DAYS.strftime("%d/%m/%Y"), ("at",), False),
        (ORDER, (), False),
        (ORDER / 4, (), True),
        (1.6e9 + ORDER / 4, ("at",), False),  # 32 bits cannot tell these apart
    ],
    ids=range(5),
)
def test_the_latest_rows_are_held_out_for_every_seed(tmp_path, at, drop, is_input):
    data = read(tmp_path, patients().assign(at=at), time="AT", drop=drop)
    expected = [list(range(144)), list(range(144, 160)), list(range(160, 200))]
    assert ranks(data, 0) == ranks(data, 1) == expected
    assert data.has_fixed_validation and ("at" in data.table.input_names) == is_input


def test_the_notes_give_each_span(tmp_path):
    data = read(tmp_path, patients().assign(at=DAYS), time="at")
    assert "the 40 test rows run from 2020-06-09 to 2020-07-18" in data.notes[-1]
    assert validation_notes(data, 0.1, None) == [
        "In the order of time, the 144 training rows run from 2020-01-01 to 2020-05-23 and the 16 "
        "validation rows run from 2020-05-24 to 2020-06-08."
    ]


def test_equal_times_stay_on_one_side(tmp_path):
    data = read(tmp_path, patients().assign(at=ORDER // 30), time="at")
    assert ranks(data) == [list(range(120)), list(range(120, 150)), list(range(150, 200))]


def test_train_size_and_imbalance_keep_the_order(tmp_path):
    table = patients().assign(at=DAYS)
    data = read(tmp_path, table, time="at")
    one, other = ranks(data, 0, 50), ranks(data, 1, 50)
    assert len(one[0]) == 50 and one[0] != other[0] and one[1:] == other[1:] == ranks(data)[1:]
    train, val, test = ranks(data, imbalance=2)
    assert max(train) < min(val) and test == list(range(160, 200))
    counts = table.label[np.isin(ORDER, train + val)].value_counts()
    assert counts.min() == counts.max() // 2


def test_groups_and_copies_lose_their_later_rows(tmp_path):
    table = patients().assign(at=DAYS, who=ORDER // 7)
    data = read(tmp_path, table, time="at", group="who")
    assert ranks(data) == [list(range(144)), list(range(147, 160)), list(range(161, 200))]
    assert data.notes[-1].endswith("occurs earlier: 1.")
    copied = ["age", "weight", "town", "label"]
    table.loc[ORDER == 199, copied] = table.loc[ORDER == 0, copied].to_numpy()
    assert ranks(read(tmp_path, table, time="at", drop=("who",)))[2] == list(range(160, 199))


def test_the_test_rows_choose_no_calendar_feature(tmp_path):
    table = patients().assign(at=moments(days=400, unit="D"))
    assert "year_sin" in parts(read(tmp_path, table))
    assert "year_sin" not in parts(read(tmp_path, table, time="at"))


@pytest.mark.parametrize(
    ("columns", "settings", "cause"),
    [
        ({"at": DAYS.where(np.arange(200) != 3)}, {}, "line 5: at is missing"),
        ({"at": np.where(np.arange(200) == 3, np.nan, ORDER)}, {}, "line 5: at is missing"),
        ({"at": np.resize(["early", "late"], 200)}, {}, "line 2: at is 'early', but the `time`"),
        ({"at": "09:05"}, {}, "times of day without dates"),
        ({"at": "2020-01-01"}, {}, "too few distinct values"),
        ({"who": ORDER % 10}, {"group": "who"}, "no test rows are left.*remove `group`"),
        ({"label": np.where(ORDER > 170, "new", ORDER % 2)}, {}, "'new' has no row among the"),
        ({"label": np.where(ORDER > 150, "new", ORDER % 2)}, {}, "'new' has no row among the"),
        ({"label": np.where(ORDER > 140, 0, ORDER % 2)}, {}, "validation rows.*all have the class"),
        ({}, {"time": "label"}, "cannot be the `time` and also the label"),
    ],
    ids=range(10),
)
def test_a_split_by_time_is_refused_with_the_cause(tmp_path, columns, settings, cause):
    table = patients().assign(**{"at": DAYS} | columns)
    with pytest.raises(UserError, match=cause):
        ranks(read(tmp_path, table, **{"time": "at"} | settings))


@pytest.mark.parametrize(("start", "early"), [("2020-07-19", 0), ("2020-07-09", 10)])
def test_a_test_file_stays_and_is_noted_if_it_is_not_later(tmp_path, start, early):
    test = patients(50, 1).assign(at=pd.date_range(start, periods=50))
    data = read_pair(tmp_path, patients().assign(at=DAYS), test, time="at")
    _, val, test_rows = split(data, 0, None, 0.1)
    assert sorted(ORDER[val.places]) == list(range(180, 200)) and len(test_rows.labels) == 50
    noted = [note for note in data.notes if "not later than" in note]
    assert [note.split()[4] for note in noted] == ([str(early)] if early else [])


@pytest.mark.heavy
def test_encoded_texts_are_split_by_time(project):
    texts(project, time="at")
    encoders.reviews(200).assign(at=DAYS).to_csv("reviews.csv", index=False)
    data = encoded(project)
    _, val, test = ranks(data)
    assert data.has_fixed_validation and val + test == list(range(144, 200))
