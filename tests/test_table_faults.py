"""Tables whose rows could be lost or shifted, or whose cells could change their meaning."""

import datetime
import gzip

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import prepared_from
from test_tables import CLEAN, ROWS, patients, read

from macso.data.features import Standardiser, Tabulator
from macso.data.formats import Columns, format_of
from macso.data.tables.table import Table
from macso.system.errors import UserError


def column_of(data, name, block="train"):
    """Return a column as it was read: numbers, or the categories' names."""
    place = data.table.input_names.index(name)
    column, values = data.table.columns[place], data.rows(block).inputs[:, place]
    if column.kind != "category":
        return values.tolist()
    return [column.categories[int(value)] if value >= 0 else None for value in values]


def with_column(values, rows=400):
    return patients(rows).assign(x=np.resize(np.array(values, object), rows))


def read_pair(folder, train, test, **settings):
    (folder := folder / str(len(list(folder.iterdir())))).mkdir()
    for name, table in (("train", train), ("test", test)):
        table.to_csv(folder / f"{name}.csv", index=False)
    return prepared_from(folder.parent / "data", "table", folder, table=Columns(**settings))


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("closing", [200, 11, None])
@pytest.mark.parametrize("order", [["note", "label"], ["label", "note"], ["age", "note", "label"]])
def test_a_stray_quote_swallows_no_row(tmp_path, separator, closing, order):
    table = patients(400).assign(note=np.resize(["cough", "fever", "rash"], 400))[order]
    table.loc[10, "note"] = '"lost voice'
    if closing:
        table.loc[closing, "note"] = '5 ft 3"'
    text = "\n".join(separator.join(map(str, row)) for row in [order, *table.to_numpy()])
    with pytest.raises(UserError, match="line 12: a .*quote"):
        read(tmp_path, text)


def test_texts_may_have_line_breaks_and_quotes(tmp_path):
    notes = ["Hello, doctor\nbye", 'he is 5 ft 3"', "Dear all,\n\nthanks, Jo", '"so" it is']
    table = with_column(notes)[["x", "label"]]
    data = read(tmp_path, table)
    assert column_of(data, "x") == table.x.tolist()
    assert "Rows with a line break inside a quoted cell: 200 (such as line 2)." in data.notes


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        (CLEAN + "70,Oslo,no\n", {}, "line 6 has fewer values than the header: 3, not 4"),
        (CLEAN.replace("Rome", '"Ro\nme"') + "\n7,no\n", {}, "line 8 has fewer"),
        (CLEAN + CLEAN, {}, "line 6"),
        ("town,label\nOslo,a\nRome,b\ntown,label\nOslo,b\n", {}, "line 4 repeats the header"),
        ('"x","label"\n"1",0.5,"a"\n"2",1.5,"b"\n', {}, "row names"),
        ('"x"\t"label"\n"1"\t0.5\t"a"\n"2"\t1.5\t"b"\n', {}, "row names"),
        ('"x" "label"\n"1" 0.5 "a"\n"2" 1.5 "b"\n', {}, "row names"),
        (CLEAN.replace("Rome,no", "Rome,NA"), {}, "line 3: label is 'NA', which marks a missing"),
        (CLEAN.replace("Rome,no", "Rome,?"), {}, "marks a missing label"),
        (with_column([54, 61, 70, "34%"]), {}, "line 5: x is '34%'"),
        (with_column(["54%", "61%", "0", "70%", "34"]), {}, "line 6: x is '34'"),
        (with_column(["$54", "$61", "€70"]), {}, "line 4: x is '€70'"),
        (with_column([*range(10, 68), *["<10"] * 19]), {}, "line 60: x is '<10'"),
        (with_column([*np.linspace(10, 99, 300), *["<10"] * 100]), {}, "line 302: x is '<10'"),
        (with_column([*range(10, 68), *["unknown"] * 99]), {}, "line 60: x is 'unknown'"),
    ],
    ids=range(15),
)
def test_what_would_be_misread_is_refused(tmp_path, text, settings, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text, **settings)


@pytest.mark.parametrize("label", ["4", "setosa", "0", None])
@pytest.mark.parametrize("named", [True, False])
def test_a_missing_header_is_noticed(tmp_path, label, named):
    from sklearn.datasets import load_iris

    iris = load_iris(as_frame=True)
    table = iris.data.assign(kind=iris.target_names[iris.target] if named else iris.target)
    with pytest.raises(UserError, match="the header is missing"):
        read(tmp_path, table.to_csv(header=False, index=False), "iris.data", label=label)


def test_numbers_may_be_the_columns_names(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 4))).assign(y=[0, 1] * 20)
    for names in (range(5), [400, 402, 404, 406, "kind"], range(2019, 2024)):
        data = read(tmp_path, table.set_axis(names, axis=1), label=str(names[4]))
        assert data.rows("train").inputs.shape == (40, 4)


def test_names_are_read_as_they_are_written(tmp_path):
    names = ["# of visits", "blood\npressure", "Kurt.maxis", "Kurt.Maxis", "Label"]
    table = pd.DataFrame(np.arange(20).reshape(4, 5) % [99, 99, 99, 99, 2], columns=names)
    data = read_pair(tmp_path, table, table.iloc[:, ::-1], label="label")
    assert [column_of(data, name, "test") for name in names[:4]] == table.T[:4].to_numpy().tolist()
    with pytest.raises(UserError, match="lacks the column Kurt.Maxis"):
        read_pair(tmp_path, table, table.drop(columns="Kurt.Maxis"), label="label")
    assert read(tmp_path, "# " + CLEAN, label="age").table.label == "# age"


def test_every_row_is_read_or_named_in_a_note(tmp_path):
    data = read(tmp_path, "Patients\n\n" + CLEAN.replace("no\n", "no\n,,,\n \n") + ",,,\n\n")
    np.testing.assert_array_equal(data.rows("train").inputs, ROWS)
    assert "Lines above the header, which are not read: 1." in data.notes
    assert "Empty rows, which are skipped: 4." in data.notes


def test_classes_keep_their_spelling(tmp_path):
    data = read(tmp_path, patients().assign(label=np.resize(["01", "001", "020", "None"], 200)))
    assert [data.classes[n] for n in data.rows("train").labels[:4]] == ["01", "001", "020", "None"]


def test_merged_spellings_get_a_note(tmp_path):
    table = with_column(["Red", "red ", "blue"]).assign(label=np.resize(["a", "A", "b"], 400))
    data = read(tmp_path, table)
    assert data.classes == ["a", "b"] and column_of(data, "x")[:3] == ["Red", "Red", "blue"]
    assert "Spellings that are merged in label: 'a' = 'A'." in data.notes
    assert "Spellings that are merged in x: 'Red' = 'red'." in data.notes


@pytest.mark.parametrize(
    "values",
    [
        ["5'9", "5'11", "6'0"],
        ["5 9", "5 11"],
        [*["0%"] * 37, "1 - 10%", "11 - 23%", "100%"],
        ["0", "1", "2", "3", "4", "0", "1", "5+"],
        ["01a", "01", "001", "A1"],
    ],
)
def test_categories_that_look_like_numbers(tmp_path, values):
    table = with_column(values)
    assert column_of(read(tmp_path, table), "x") == table.x.tolist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", ".", "2", "."], [1.5, np.nan, 2, np.nan]),
        (["1'200.50", "1 200", "'7"], [1200.5, 1200, 7]),
        (["13.5%", "0", "-2 %"], [0.135, 0, -0.02]),
        (["-$3", "$-3", "($3)", "3 $"], [-3, -3, -3, 3]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, values, expected):
    found = column_of(read(tmp_path, with_column(values)), "x")
    np.testing.assert_allclose(found[: len(values)], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (["13.99", "5.5"], "13.99%", "line 2: x is '13.99%', but the training values"),
        (["13.99%", "5.5%"], "13.99", "are percentages"),
        (["$13", "$5"], "£13", "are in \\$"),
        (["13.99", "5.5"], "high", "no finite number"),
        (["13.99", "5.5"], "1,200", "may be 1200 or 1.2"),
        (["1,300.50", "5.5"], "1,200", 1200),
        (["13,99", "5,5"], "1,200", 1.2),
        (["01234", "A1"], "1234", "01234"),
        (["01", "001", "A"], "1", None),
        (["NA", "red"], "", "NA"),
        (["1", "2", "A"], "2", "2"),
    ],
)
def test_a_later_file_is_read_by_the_training_files_schema(tmp_path, trained, later, expected):
    train = pd.DataFrame({"x": np.resize(trained, 60), "label": np.resize(["a", "b"], 60)})
    test = pd.DataFrame({"x": later, "label": ["a", "b"]})
    if isinstance(expected, str) and " " in expected:
        with pytest.raises(UserError, match=expected):
            read_pair(tmp_path, train, test)
    else:
        assert column_of(read_pair(tmp_path, train, test), "x", "test")[0] == pytest.approx(
            expected
        )


@pytest.mark.parametrize(
    ("trained", "later"), [([""], 250), ([""], "red"), ([7], 250), (["red"], "blue")]
)
def test_a_column_that_never_varied_has_no_effect(tmp_path, trained, later):
    train = with_column(trained)
    data = read_pair(tmp_path, train, train.assign(x=later))
    encode = Tabulator.fitted(data.rows("train"), data.table.columns)
    before, after = (encode(torch.tensor(data.rows(x).inputs)) for x in ("train", "test"))
    assert torch.equal(before, after)


def test_so_has_one_that_varies_only_outside_a_runs_training_rows(tmp_path):
    rows = (data := read(tmp_path, with_column([250, *[""] * 399]))).rows("train")
    encode = Tabulator.fitted(rows.take(np.arange(1, 400)), data.table.columns)
    filled, empty = torch.tensor(rows.inputs[[0, 0]]).split(1)
    empty[0, data.table.input_names.index("x")] = np.nan
    assert torch.equal(encode(filled), encode(empty))
    features = rows._replace(inputs=np.array([[1, 7], [3, 7]], np.float32), places=np.arange(2))
    assert Standardiser.fitted(features, None, None)(torch.tensor([3.0, 250])).tolist() == [1, 0]


def test_parquet_goes_by_its_types_and_equals_the_same_table_in_csv(tmp_path):
    table = patients(60).assign(
        zip=pd.Categorical(np.resize(["01234", "10115", "90210"], 60)),
        area=pd.Categorical(np.resize([10, 20], 60)),
        shop=np.resize(["100", "200"], 60),
        code=pd.array(np.resize(np.array([2**62, 2**62 + 1, None]), 60), "Int64"),
        day=pd.to_datetime(np.resize(["2024-01-05", "2024-03-01", None], 60)),
        born=np.resize([datetime.date(1980, 1, 2), datetime.date(1990, 3, 4)], 60),
        at=pd.to_datetime(np.resize(["2024-01-05 10:30", "2024-01-05 00:00"], 60)),
    )
    (folder := tmp_path / "set").mkdir()
    table.to_parquet(folder / "train.parquet"), table.to_csv(folder / "test.csv", index=False)
    data = prepared_from(tmp_path, "table", folder, table=Columns(categories=("code",)))
    kinds = {column.name: len(column.categories) for column in data.table.columns}
    expected = {"zip": 3, "area": 2, "shop": 2, "code": 3, "day": 0, "born": 0, "at": 0}
    assert kinds == expected | {"age": 0, "weight": 0, "town": 3}
    np.testing.assert_array_equal(data.rows("train").inputs, data.rows("test").inputs)


@pytest.mark.parametrize(
    ("name", "content"), [("t.data", CLEAN), ("T.CSV.gz", gzip.compress(CLEAN.encode()))]
)
def test_other_suffixes_of_a_table(tmp_path, name, content):
    np.testing.assert_array_equal(read(tmp_path, content, name).rows("train").inputs, ROWS)
    assert format_of(tmp_path / name) == "table"


def test_a_workbook_and_an_unlabelled_test_file_are_explained(tmp_path):
    assert format_of(tmp_path / "t.xlsx") == "table"
    with pytest.raises(UserError, match="does not read .xlsx tables. Save it as CSV"):
        read(tmp_path, b"PK\3\4", "t.xlsx")
    for test in (patients().drop(columns="label"), patients().assign(label="")):
        with pytest.raises(UserError, match="test.csv: it has no labels .* `macso predict`"):
            read_pair(tmp_path, patients(), test)


@pytest.mark.parametrize("unit", ["", " €"])
def test_points_for_thousands_are_not_taken_for_decimals(tmp_path, unit):
    prices = [f"{price}{unit}" for price in ("950", "1.050", "12.300", "80")]
    table = with_column(prices)
    with pytest.raises(UserError, match=r"line 3: x is '1\.050.*may be 1\.05 or 1050"):
        read(tmp_path, table[["x", "label"]].to_csv(sep=";", index=False))
    assert column_of(read(tmp_path, table), "x")[:2] == pytest.approx([950, 1.05])


@pytest.mark.parametrize(
    ("cells", "first", "note"),
    [
        (["none", 1, 2, 3], np.nan, "line 2: x is 'none', which counts as an empty cell"),
        (["\\N", 1, 2], np.nan, "which counts as an empty cell"),
        ([" $-   ", "$1.50", "$2.25"], 0, ""),
        ([f"{kilos} kg" for kilos in range(60, 90)], "60 kg", "x is read as categories"),
        (["caf\ufffd", "tea"], "caf\ufffd", ""),
    ],
)
def test_unusual_cells_are_read_and_explained(tmp_path, cells, first, note):
    data = read(tmp_path, with_column(cells))
    np.testing.assert_equal(column_of(data, "x")[0], first)
    assert note in " ".join(data.notes)


def test_a_decimal_comma_that_another_column_decides_gets_a_note(tmp_path):
    table = with_column(["61,756", "1,514"]).assign(answers=np.resize(["1,2", "1,3"], 400))
    notes = read(tmp_path, table[["x", "answers", "label"]]).notes
    assert any("x is '61,756', which is read as 61.756" in note for note in notes)


def test_a_label_column_may_be_named_after_a_class(tmp_path):
    table = patients()[["town"]].assign(fraud=np.resize(["Fraud", "Legit"], 200))
    assert read(tmp_path, table, label="fraud").classes == ["Fraud", "Legit"]


def test_a_single_letter_among_texts_is_one_cell(tmp_path):
    table = with_column(["late", "fine"])[["x", "label"]]
    table.loc[5, "x"] = "Hi,\nMy order is late.\nThanks,\nBob"
    assert column_of(read(tmp_path, table), "x") == table.x.tolist()


def test_doubled_carriage_returns_make_no_empty_rows(tmp_path):
    data = read(tmp_path, CLEAN.replace("\n", "\r\r\n"))
    assert not any("Empty rows" in note for note in data.notes)


def test_unusual_types_of_pandas_are_spelt_as_in_csv(tmp_path):
    frame = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M")})
    frame["half"] = np.array([0.5, 1.5], np.float16)
    frame.to_parquet(tmp_path / "t.parquet")
    frame["sparse"] = pd.arrays.SparseArray([0, 3])
    expected = [["2020-01", "2020-02"], ["0.5", "1.5"], ["0", "3"]]
    for table in (Table.from_memory(frame), Table.read(tmp_path / "t.parquet", [])):
        assert list(map(table.texts, range(len(table.names)))) == expected[: len(table.names)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("values", [["inf"], ["inf", "1", "2"], ["inf", "-inf", "1"]])
def test_an_infinite_cell_is_refused_without_a_warning(tmp_path, values, name):
    table = with_column(values).rename(columns={"x": "an id"})
    with pytest.raises(UserError, match="an id is 'inf', which is no finite number"):
        read(tmp_path, table if name == "t.csv" else table.to_parquet(), name)


@pytest.mark.parametrize("justify", ["left", "right"])
def test_columns_that_are_aligned_by_spaces_are_refused_as_such(tmp_path, justify):
    with pytest.raises(UserError, match="aligned by several spaces"):
        read(tmp_path, patients().to_string(index=False, justify=justify), "t.txt")
