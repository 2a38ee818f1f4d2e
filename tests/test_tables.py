"""Users' tables: how they are read, split and turned into a network's input."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import prepared_from
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from macso.data.features import Tabulator
from macso.data.formats import Columns
from macso.data.prepare import prepare
from macso.data.prepared import Prepared
from macso.data.readers.tables import reading_once
from macso.data.splits import split
from macso.data.tables import table as tables
from macso.system.errors import UserError

CLEAN = "age,pay,town,label\n30,1200.5,Oslo,yes\n41,,Rome,no\n52,-3,Oslo,no\n63,0.25,,yes\n"
ROWS = [[30, 1200.5, 1], [41, np.nan, 2], [52, -3, 1], [63, 0.25, 0]]  # towns: "", oslo, rome


def patients(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    age, town = rng.normal(50, 10, rows).round(2), rng.choice(["Oslo", "Rome", "Lima"], rows)
    ill = (age - 50) / 10 + (town == "Rome") + rng.normal(0, 0.5, rows) > 0.3
    weight = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(70, 9, rows).round(1))
    columns = {"age": age, "weight": weight, "town": town, "label": np.where(ill, "ill", "well")}
    return pd.DataFrame(columns)


def read(folder, content, name="t.csv", **settings):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return prepared_from(folder / "data", "table", folder / name, table=Columns(**settings))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("-3", "(3)"),
        CLEAN.replace("41,,", "41,N/A,").replace("-3,Oslo,no", "-3, OSLO ,No"),
        "\ufeffMy patients,,,\n\n" + CLEAN.replace("label", "Label").replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace("Oslo,yes", "Oslo,YES"),
        "label,town,pay,age\nyes,Oslo,1200.5,30\nno,Rome,,41\nno,Oslo,-3,52\nyes,,0.25,63",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    data = read(tmp_path, text)
    np.testing.assert_array_equal(data.rows("train").inputs, ROWS)
    assert [name.lower() for name in data.classes] == ["no", "yes"]
    assert data.rows("train").labels.tolist() == [1, 0, 0, 1]


def test_thousands_in_a_name_stay(tmp_path):
    data = read(tmp_path, 'x,label\n1,"1,000"\n2,"5,000"\n3,1\n')
    assert data.classes == ["1", "1,000", "5,000"]


def test_a_later_file_is_read_in_the_light_of_the_training_files_decimal_mark(tmp_path):
    def read_with(test):
        (folder := tmp_path / str(len(test))).mkdir()
        (folder / "train.csv").write_text("pay;x;label\n12.500;3,5;a\n900;4;b\n")
        (folder / "test.csv").write_text(f"pay;x;label\n{test};4;a\n800;4;b\n")
        return prepared_from(tmp_path / "data", "table", folder, table=Columns())

    assert read_with("12.5").rows("test").inputs[0, 0] == 12.5
    with pytest.raises(UserError, match="may be 12.5 or 12500"):
        read_with("12.500")


def test_parquet_is_read_as_csv_is(tmp_path):
    table = patients().astype({"town": "category"})
    one, other = read(tmp_path, table), read(tmp_path, table.to_parquet(), "t.parquet")
    np.testing.assert_array_equal(one.rows("train").inputs, other.rows("train").inputs)
    assert one.table == other.table


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        (CLEAN, {"label": "lable"}, "unknown column 'lable'. Did you mean 'label'"),
        (CLEAN.replace("label", "ill"), {}, "say which column is the `label`"),
        (CLEAN.replace("pay", "age"), {}, "two columns are named"),
        (CLEAN.replace("Rome,no", "Rome,"), {}, "line 3: label is empty"),
        (CLEAN + "1,2,5,Oslo,no\n", {}, "more values than the header"),
        (CLEAN + "1,2,Oslo,no\n" * 9 + "3O,1,Oslo,no\n", {}, "line 15: age is '3O'"),
        (CLEAN + "inf,2,Oslo,no\n", {}, "line 6: age is 'inf'"),
        ('x,label\n"1,200",a\n"3,400",b\n', {}, "may be 1200 or 1.2"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (CLEAN.replace("Rome", "Köln").encode("cp1252"), {}, "'town' is not UTF-8"),
        (CLEAN, {"drop": ("age", "pay", "town")}, "no column is left"),
        (CLEAN, {"group": "town"}, "line 5: town is empty"),
        (patients(), {"label": "age"}, "so it holds no classes"),
        ("", {}, "empty"),
        ("age,smokes,outcome\n41,Y,ill\n30,N,well\n52,Y,ill\n", {}, "say which column"),
        ("x;z;label\n12.5;3,5;a\n1.200;4;b\n", {}, "may be 1.2 or 1200"),
        ("x,label\n1,-1.0\n2,0.0\n3,1.0\n", {}, "the label '-1' usually marks"),
    ],
    ids=range(17),
)
def test_a_table_is_refused_with_the_cause(tmp_path, text, settings, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, text, **settings)


def test_the_limits(tmp_path, monkeypatch):
    many = patients(3000).assign(code=[f"c{n % 1001}" for n in range(3000)])
    with pytest.raises(UserError, match="code has 1,001 categories; the limit is 1,000"):
        read(tmp_path, many)
    with pytest.raises(UserError, match="2,001 columns; the limit is 2,000"):
        read(tmp_path, pd.DataFrame(np.eye(3, 2000)).assign(label=[0, 1, 0]))
    monkeypatch.setattr(tables, "MAX_ROWS", 199)
    with pytest.raises(UserError, match="200 rows; the limit is 199"):
        read(tmp_path, patients())


def test_ids_are_left_out_and_a_leak_is_named(tmp_path):
    table = patients()
    table = table.assign(row=range(7, 207), name=[f"p{n}" for n in range(200)])
    data = read(tmp_path, table.assign(bill=100.0 * (table.label == "ill") + table.age / 100))
    assert data.table.input_names == ["age", "bill", "town", "weight"]
    assert "bill alone gives the label away" in data.notes[0]
    assert "as with an id: name and row" in data.notes[1]
    assert len(read(tmp_path, patients()).notes) == 1  # the note on its empty cells
    table.loc[5, "label"] = "wel"
    assert "may be typing errors: 'wel'" in read(tmp_path, table).notes[-1]


def test_a_group_stays_on_one_side_of_every_split(tmp_path):
    who = np.random.default_rng(0).integers(40, size=200)
    table = patients().assign(patient=[f"P{n}" if i % 2 else f"p{n}" for i, n in enumerate(who)])
    data = read(tmp_path, table, group="Patient")
    assert "patient" not in data.table.input_names
    for seed in range(3):
        sides = [set(who[rows.places]) for rows in split(data, seed, None, 0.1)]
        assert sum(map(len, sides)) == len(set(who)) and min(map(len, sides)) > 1


def test_files_for_each_split(tmp_path):
    (folder := tmp_path / "set").mkdir()
    train, test = patients().assign(who=range(200)), patients(50, 1).assign(who=range(200, 250))
    train.to_csv(folder / "Train.csv", index=False)
    test.assign(town="Kyiv").iloc[:, ::-1].to_csv(folder / "test.tsv", sep="\t", index=False)
    asked = Columns("label", group="who")
    data = prepared_from(tmp_path, "table", folder, table=asked)
    np.testing.assert_allclose(data.rows("test").inputs[:, 0], test.age, rtol=1e-6)
    assert any("not seen in training" in note and "Kyiv" in note for note in data.notes)
    test.assign(who=range(199, 249)).to_csv(folder / "test.tsv", sep="\t", index=False)
    with pytest.raises(UserError, match="line 2: its who is in train too"):
        prepared_from(tmp_path, "table", folder, table=asked)


def test_planning_knows_the_rows_of_the_training_file(project):
    Path("set").mkdir()
    patients(120).to_csv("set/train.csv", index=False)
    patients(50, 1).to_csv("set/test.csv", index=False)
    project.configure(toy={"source": "set", "label": "label"})
    for _ in ("surveyed", "remembered"):
        assert project.plan().experiments[0].source.origins[0].rows == 120


def test_one_process_reads_a_table_once_unless_it_changes(project, monkeypatch):
    reads, real = [], tables.Table.read
    monkeypatch.setattr(tables.Table, "read", lambda *given: reads.append(1) or real(*given))
    patients().to_csv("t.csv", index=False)
    project.configure(toy={"source": "t.csv"})
    with reading_once():
        data = prepare(project.plan().experiments[0].source)
        assert len(reads) == 1
        np.testing.assert_allclose(data.rows("train").inputs[:, 0], patients().age, rtol=1e-6)
        for rows in (100, 150):
            patients(rows).to_csv("t.csv", index=False)
            source = project.plan().experiments[0].source
        assert len(prepare(source).rows("train").labels) == 150 and len(reads) == 3


def test_only_the_training_rows_decide_the_encoding(tmp_path):
    data = read(tmp_path, CLEAN)
    training = data.rows("train").take(np.array([True, True, True, False]))
    encode = Tabulator.fitted(training, data.table.columns)
    # Age has mean 41 and sd sqrt(242 / 3); pay 598.75 and 601.75. Then pay's gap, Oslo and Rome.
    sd = (242 / 3) ** 0.5
    expected = [
        [-11 / sd, 1, 0, 1, 0],
        [0, 0, 1, 0, 1],
        [11 / sd, -1, 0, 1, 0],
        [22 / sd, -598.5 / 601.75, 0, 0, 0],
    ]
    np.testing.assert_allclose(encode(torch.tensor(ROWS)), expected, atol=1e-6)


@pytest.mark.slow
def test_default_settings_keep_up_with_logistic_regression(project):
    names = ["breast_cancer", "wine", "digits"]
    for name in names:
        getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(f"{name}.csv", index=False)
    own = {name: {"source": f"{name}.csv"} for name in names}
    study = {"datasets": names, "methods": ["nll"], "seeds": 1, "references": False}
    project.configure(study, datasets=own).run()
    scores = pd.DataFrame(project.table("metrics.csv")).query(
        "metric == 'accuracy' and split == 'test' and calibrator == 'none'"
    )
    for experiment in project.plan().experiments:
        data, theirs = Prepared.open(experiment.source.folder), []
        for seed in range(3):
            train, _, test = split(data, seed, None, 0.1)
            peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            peer.fit(train.inputs[train.places], train.labels)
            theirs.append(peer.score(test.inputs[test.places], test.labels))
        ours = scores[scores.dataset == experiment.dataset].value.astype(float).mean()
        print(f"{experiment.dataset}: {ours:.4f} against {np.mean(theirs):.4f}")
        assert ours > np.mean(theirs) - 0.03


def test_shifted_and_unfamiliar_tables_and_finding_the_runs(project):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    patients().to_csv("t.csv", index=False)
    later = patients(60, 1)
    later.assign(age=100 - later.age).to_csv("later.csv", index=False, sep=";")
    later.drop(columns="label").assign(age=50).to_csv("others.csv", index=False)
    toy = {
        "source": "t.csv",
        "epochs": 10,
        "folds": 1,
        "keep": "last",
        "shifts": {"later": "later.csv"},
    }
    project.configure(toy=toy | {"ood": {"others": "others.csv"}}, tensorboard=True).run()
    scores = pd.DataFrame(project.table("metrics.csv")).query("calibrator == 'none'")
    value = scores[scores.method == "nll"].groupby(["split", "metric"]).value.first()
    assert float(value["shift", "accuracy"]) < 0.5 < 0.7 < float(value["test", "accuracy"])
    assert float(value["ood", "ood_auroc"]) > 0.5
    runs = project.table("runs.csv")
    folders = {project.folder / row["folder"] for row in runs}
    assert folders == {path.parent for path in project.records()}
    assert [(row["method"], row["seed"]) for row in runs[:2]] == [("nll", "0"), ("mine", "0")]
    events = EventAccumulator("results/tiny/tensorboard/toy/nll/seed-0", {"tensors": 0}).Reload()
    last = events.Tensors("val_nll")[-1]
    assert last.step == 10
    assert last.tensor_proto.float_val[0] == pytest.approx(float(value["val", "nll"]), abs=1e-5)
