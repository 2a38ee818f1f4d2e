"""Dates in a table become numbers, whichever way they are written."""

import datetime
import json
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_export import assert_close, shipped, through_onnx
from test_table_faults import read_pair
from test_tables import patients, read

import macso
from macso.data.formats import Columns
from macso.data.source import Origin
from macso.data.tables.conversion import convert
from macso.data.tables.dates import dates_of
from macso.data.tables.table import Table
from macso.study.survey import survey
from macso.system.errors import UserError


def moments(rows=200, days=900, unit="min", seed=0):
    """Return random timestamps from 2019 on."""
    after = pd.to_timedelta(np.random.default_rng(seed).uniform(0, days, rows), "D")
    return pd.Series(pd.Timestamp("2019-01-01") + after).dt.floor(unit)


def parts(data, block="train"):
    """Return the stored parts of the column `at`, by name."""
    stored = zip(data.table.columns, data.rows(block).inputs.T, strict=True)
    return {column.part: values for column, values in stored if column.name == "at"}


def days_since_1970(times):
    return ((times - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)).to_numpy()


def test_the_parts_of_a_timestamp(tmp_path):
    at = moments(unit="s")
    data = read(tmp_path, patients().assign(at=at))
    found, origin = parts(data), data.table.inputs[1].origin
    assert_close(found["days"].astype(float) + origin, days_since_1970(at), 3 / 86400)
    hours = at.dt.hour + at.dt.minute / 60 + at.dt.second / 3600
    turns = {"day": hours / 24, "week": (at.dt.day_of_week - 3) / 7}  # 1970 began on a Thursday
    turns["year"] = (at.dt.day_of_year - 1 + hours / 24) / 365.25
    for cycle, turn in turns.items():
        within = 0.02 if cycle == "year" else 1e-6
        assert_close(found[f"{cycle}_sin"], np.sin(2 * np.pi * turn), within)
        assert_close(found[f"{cycle}_cos"], np.cos(2 * np.pi * turn), within)
    assert dict(data.table.describe())["at"] == (
        f"dates, from {at.min():%Y-%m-%d} to {at.max():%Y-%m-%d}, with their time of year, weekday "
        "and time of day"
    )


@pytest.mark.parametrize(
    ("unit", "spelling"),
    [
        *(("D", x) for x in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d")),
        *(("D", x) for x in ("%d %b %Y", "%d%^b%Y", "%d-%b-%y", "%B %-d, %Y", "%-m/%-d/%y")),
        ("min", "%b %e %Y %l:%M%p"),
        *(("min", x) for x in ("%-m/%-d/%Y %-H:%M", "%m/%d/%Y %I:%M %p", " %d-%m-%Y, %H:%M ")),
        *(("s", x) for x in ("%Y-%m-%dT%H:%M:%SZ", "%d%^b%Y:%H:%M:%S", "%a, %d %b %Y %T GMT")),
        *(("us", x) for x in ("%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%T.%f000", "%d.%m.%Y %T,%f")),
    ],
)
def test_text_gives_the_rows_that_parquet_and_a_frame_give(tmp_path, unit, spelling):
    at = moments(unit=unit).mask(np.arange(200) % 9 == 0)
    table = patients().assign(at=at)
    typed = read(tmp_path, table.to_parquet(), "t.parquet")
    text = read(tmp_path, table.assign(at=at.dt.strftime(spelling)))
    expected = typed.rows("train").inputs
    np.testing.assert_array_equal(text.rows("train").inputs, expected)
    for later in (table, table.astype({"at": str}), table.astype({"at": object})):
        np.testing.assert_array_equal(convert(Table.from_memory(later), text.table, []), expected)
    one_gap = Table.from_memory(table.iloc[0].to_dict() | {"at": None})
    np.testing.assert_array_equal(convert(one_gap, text.table, []), expected[:1])


def test_zones_count_and_the_machines_zone_does_not(monkeypatch):
    texts = ["1970-01-02 12:00", "1970-01-02T13:00+01:00", "2 Jan 1970 6:30 AM -0530"]
    zoned = pd.Series(pd.to_datetime(["1970-01-02 21:00"] * 3)).dt.tz_localize("Asia/Tokyo")
    table = Table.from_memory({"mixed": texts, "typed": zoned, "iso": zoned.astype(str)})
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/Lima")
            time.tzset()
            assert [dates_of(table, n).day_first.tolist() for n in range(3)] == [[1.5] * 3] * 3
    finally:
        time.tzset()


def test_times_of_day(tmp_path):
    texts = ["12:00 AM", "6:00 am", "12:00 PM", "18:00:00"]
    data = read(tmp_path, patients().assign(at=np.resize(texts, 200)))
    found = {name: values[:4].tolist() for name, values in parts(data).items()}
    assert found == {
        "days": [0, 0.25, 0.5, 0.75],
        "day_sin": [0, 1, 0, -1],
        "day_cos": [1, 0, -1, 0],
    }
    assert dict(data.table.describe())["at"] == "times of day, from 00:00 to 18:00"
    typed = patients().assign(at=np.resize([datetime.time(hour) for hour in (0, 6, 12, 18)], 200))
    rows = convert(Table.from_memory(typed), data.table, [])
    np.testing.assert_array_equal(rows, data.rows("train").inputs)


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        (moments(unit="D"), "year_sin year_cos week_sin week_cos"),
        (moments(days=300), "week_sin week_cos day_sin day_cos"),
        (moments(days=300, unit="D").mask(np.arange(200) == 0, "1900-01-01"), "week_sin week_cos"),
        (moments(days=0.5), ""),
        (pd.date_range("2000-01-03", periods=200, freq="7D"), "year_sin year_cos"),
        (pd.date_range("2000-01-01", periods=200, freq="ME"), "year_sin year_cos"),
        (pd.period_range("2000-01", periods=200, freq="M"), "year_sin year_cos"),
        (pd.date_range("1900-01-01", periods=200, freq="YS-JUL"), ""),
        (pd.date_range("2000-01-01", periods=200, freq="12h"), "week_sin week_cos day_cos"),
    ],
    ids=range(9),
)
def test_only_features_that_the_dates_support(tmp_path, at, expected):
    assert list(parts(read(tmp_path, patients().assign(at=at)))) == ["days", *expected.split()]


def test_columns_that_stay_categories(tmp_path):
    columns = {
        "listed": ["01/02/2020", "03/04/2020"],
        "version": ["1.2.10", "1.10.12"],
        "ratio": ["1:20", "1:40", "1:80"],
        "season": ["2011-12", "2012-13"],
        "range": ["1-2", "3-4"],
    }
    table = patients().assign(**{name: np.resize(x, 200) for name, x in columns.items()})
    schema = read(tmp_path, table, categories=("listed",)).table
    assert {c.name for c in schema.columns if c.kind == "category"} == {*columns, "town"}


def test_a_frames_unnamed_index_of_dates_is_no_input(tmp_path):
    data = read(tmp_path, patients().set_index(moments().to_numpy()).to_parquet(), "t.parquet")
    assert data.table.input_names == ["age", "town", "weight"]


def test_the_order_of_day_and_month_is_learnt_or_refused(tmp_path):
    table = patients().assign(at=np.resize(["01/01/2020", "01/02/2020"], 200))
    with pytest.raises(UserError, match="line 3: at is '01/02/2020'.*day or the month.*2020-12-31"):
        read(tmp_path, table)
    for other, gap in (("31/12/2020", 31), ("12/31/2020", 1)):
        assert np.ptp(parts(read(tmp_path, table.assign(other=other)))["days"]) == gap


def test_a_later_file_must_keep_the_format(tmp_path):
    def later(cell, spelling="%d/%m/%Y"):
        train = patients().assign(at=moments(unit="D").dt.strftime(spelling))
        return read_pair(tmp_path, train, patients(30, 1).assign(at=cell))

    assert len({parts(later(x), "test")["days"][0] for x in ("01/02/2020", "2020-02-01")}) == 1
    for cell in ("12/31/2020", "2020-02-30", "09:05", "43831", "soon"):
        with pytest.raises(UserError, match=f"test.csv: line 2: at is '{cell}'.*the day first"):
            later(cell)
    with pytest.raises(UserError, match="line 2: at is '01/02/2020'.*the year first"):
        later("01/02/2020", "%Y-%m-%d")
    with pytest.raises(UserError, match="may be in 1955 or in 2055"):
        later("01/02/55")
    assert "range of 2019-01-03 to 2021-06-16" in " ".join(later("2030-01-01").notes)
    assert "is converted to UTC" in " ".join(later("2020-01-01T09:00+01:00").notes)


def test_a_stray_cell_among_dates_is_refused(tmp_path):
    table = patients().assign(at=moments().astype(str))
    table.loc[7, "at"] = "unknown"
    with pytest.raises(UserError, match="line 9: at is 'unknown'"):
        read(tmp_path, table)


def test_a_date_that_gives_the_label_away_is_named_once(tmp_path):
    table = patients()
    notes = read(tmp_path, table.assign(at=moments().where(table.label == "ill"))).notes
    assert sum("at alone gives the label away" in note for note in notes) == 1


def test_dates_neither_hide_copies_nor_make_them(tmp_path):
    def distinct(table):
        return len(set(read(tmp_path, table).rows("train").hashes))

    saved_again = pd.concat([patients(), patients()[:20]]).assign(at=moments(220).to_numpy())
    assert distinct(saved_again) == 200
    plain = patients()[["town", "label"]].assign(at=moments(), until=moments(seed=1))
    assert distinct(pd.concat([plain, plain[:20]])) == 200
    assert distinct(plain.drop(columns="until").assign(at=moments(days=10, unit="D"))) == 200


def test_only_a_table_whose_dates_are_inputs_gets_new_runs(tmp_path):
    def variant(**settings):
        origin = Origin("table", "", "", tmp_path / "t.csv")
        return survey(origin, False, Columns(**settings)).decoding_variant

    patients().assign(at=moments(days=20, unit="D")).to_csv(tmp_path / "t.csv", index=False)
    assert [variant(), variant(drop=("at",)), variant(categories=("at",))] == ["dates", None, None]


@pytest.mark.filterwarnings("ignore:Empty cells")
@pytest.mark.slow
def test_an_exported_model_with_dates(project):
    at, born = moments(600), moments(600, 9000, "D", 1).mask(np.arange(600) % 7 == 0)
    table = patients(600).assign(at=at, born=born)
    table.assign(at=at.dt.strftime("%d.%m.%Y %H:%M")).to_csv("t.csv", index=False)
    project.configure({"methods": ["nll"]}, {"source": "t.csv", "time": "at", "epochs": 20})
    places, probs = shipped(project, "--onnx")
    assert sorted(places) == sorted(at.nlargest(120).index)
    new, model = table.iloc[places], macso.load("elsewhere")
    assert_close(model.predict_proba(new), probs)
    assert_close(model.predict_proba("t.csv")[places], probs)
    assert f"from {at.min():%Y-%m-%d} to" in Path("elsewhere/README.md").read_text()

    manifest = json.loads(Path("elsewhere/model.json").read_text())
    (step,) = manifest["onnx"]["steps"]
    columns = {column["name"]: column for column in manifest["inputs"]["table"]["columns"]}
    rows = new.assign(town=new.town.map(columns["town"]["categories"].index))
    for name, part in step["dates"].items():
        known = {"t": days_since_1970(new[part["column"]]), "pi": math.pi}
        rows[name] = pd.eval(part["formula"], local_dict=known, engine="python")
    assert_close(through_onnx(rows=rows[step["names"]].to_numpy(np.float32)), probs, 1e-4)
