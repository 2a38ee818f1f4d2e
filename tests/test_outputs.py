"""macso replaces or deletes only the files that it wrote."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import test_compare
import test_encoders
from studies import ROOT, Project, output_of
from test_export import command
from test_faults import wait_for
from test_tables import patients

from macso.system.errors import UserError

STUDY = Path("results/tiny")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def made_once(tmp_path_factory):
    """A folder in which every command has written its outputs."""
    folder = tmp_path_factory.mktemp("outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patients().to_csv("t.csv", index=False), patients(9, 1).to_csv("new.csv", index=False)
        project = Project(folder).configure(toy={"source": "t.csv"}, tensorboard=True)
        project.run()
        for method, make in (("nll", test_compare.sharp), ("other", test_compare.bent)):
            test_compare.save(Path("preds"), method, make, seeds=[0])
        for arguments in COMMANDS.values():
            command(*arguments)
    return folder


@pytest.fixture
def made(made_once, project):
    shutil.copytree(made_once, project.folder, dirs_exist_ok=True)
    return project


SCORE = "score", "preds/nll/seed_0/test.npz", "--val", "preds/nll/seed_0/val.npz"
COMMANDS = {
    "compare": ("compare", "preds", "--out", "out/compared"),
    "export": ("export", "mine.yaml", "--out", "out/model"),
    "predict": ("predict", "out/model", "new.csv", "--out", "out/predicted.csv"),
    "save": (*SCORE, "--save", "out/saved.npz"),
    "save as CSV": (*SCORE, "--save", "out/saved.csv"),
    "plot": (*SCORE, "--plot", "out/plot.svg"),
}


def test_every_command_spares_a_users_files_that_have_its_own_names(made):
    shutil.copytree("out/model", "model")
    for path in (*contents("out"), *contents(STUDY)):
        path.write_text(f"My own {path.name}")
    for record in [*Path("out").rglob(".macso"), STUDY / ".macso"]:
        shutil.rmtree(record)
    before = contents("out") | contents(STUDY)
    predict = "predict", "model", *COMMANDS["predict"][2:]
    for arguments in (*(COMMANDS | {"predict": predict}).values(), ("report", "mine.yaml")):
        with pytest.raises(UserError, match="macso did not write|not written by macso"):
            command(*arguments)
    assert "which macso did not write" in made.macso("run", "mine.yaml", fails=True)
    assert contents("out") | contents(STUDY) == before


def test_every_command_replaces_its_own_files(made):
    before = set(contents("out"))
    for arguments in COMMANDS.values():
        command(*arguments)
    assert set(contents("out")) == before


def test_a_study_deletes_only_its_own_files(made):
    old = next(STUDY.glob("experiments/toy-nll-*"))
    folders = (
        "experiments/march",
        "trainings",
        "tables",
        "tensorboard",
        "tensorboard/toy/nll/seed-0",
    )
    paths = [STUDY / x / name for x in folders for name in ("notes.json", "scores.csv")]
    for path in (*paths, old / "notes.txt", STUDY / "tensorboard/events.out.tfevents.1"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    mine = [path for path, content in contents(STUDY).items() if content == b"mine"]
    made.configure({"bins": 10}, {"source": "t.csv"}, tensorboard=True).run()
    assert all(path.read_text() == "mine" for path in mine) and len(mine) == 12
    assert [path.name for path in old.iterdir()] == ["notes.txt"]
    assert len(list(STUDY.glob("experiments/toy-mine-*"))) == 1

    made.configure({"tables": {"scores": {"kind": "cost"}}}, {"source": "t.csv"})
    with pytest.raises(UserError, match="holds tables/scores.csv, which macso did not write"):
        made.launch()


def test_an_edit_of_a_report_is_kept(made):
    (table := STUDY / "tables/test.tex").write_text("my caption")
    (STUDY / "summary.json").write_text("my notes"), (STUDY / "plan.json").write_text("my plan")
    made.run()
    assert "tabular" in table.read_text()
    assert sorted(x.read_text() for x in STUDY.glob("edited/*.json")) == ["my notes", "my plan"]
    assert [path.read_text() for path in STUDY.glob("edited/test-*.tex")] == ["my caption"]


def test_a_study_does_not_write_into_its_source(project):
    test_encoders.photos(Path("tiny"), 4)
    project.configure(toy={"source": "tiny"}, results_dir=".")
    with pytest.raises(UserError, match="macso would write into it"):
        project.launch()


def test_a_foreign_summary_deletes_nothing(made):
    files = ["t.csv", "preds/nll/seed_0/test.npz"]
    Path("summary.json").write_text(json.dumps({"files": files}))
    with pytest.raises(UserError, match="holds summary.json"):
        command("compare", "preds", "--out", ".")
    assert all(map(os.path.exists, files))


def test_a_named_file_is_replaced_only_by_force_and_an_input_never(made):
    predict, table = ("predict", "out/model", "new.csv", "--out"), Path("t.csv").read_bytes()
    with pytest.raises(UserError, match="t.csv exists, and was not written by macso"):
        command(*predict, "t.csv")
    Path("link.csv").symlink_to("new.csv")
    with pytest.raises(UserError, match="is an input"):
        command(*predict, "link.csv", "--force")
    with Path("out/predicted.csv").open("a") as stream:
        stream.write("a row of mine\n")
    with pytest.raises(UserError, match="was changed after macso wrote it"):
        command(*predict, "out/predicted.csv")
    assert Path("t.csv").read_bytes() == table
    command(*predict, "t.csv", "--force")
    assert Path("t.csv").read_text().startswith('"prediction"')


def test_an_export_spares_another_tools_model_and_an_edited_card(made):
    Path("theirs").mkdir()
    Path("theirs/model.json").write_text(json.dumps({"format": 1, "files": {"README.md": 4}}))
    for card, cause in (("theirs", "did not write"), ("out/model", "was changed after")):
        Path(card, "README.md").write_text("mine")
        with pytest.raises(UserError, match=cause):
            command("export", "mine.yaml", "--out", card)
        assert Path(card, "README.md").read_text() == "mine"


def test_an_export_spares_an_edited_description_and_predictions_in_its_folder(made):
    command("predict", "out/model", "new.csv", "--out", "out/model/predicted.csv")
    with pytest.raises(UserError, match=r"predicted\.csv is no part of the model"):
        command(*COMMANDS["export"])
    Path("out/model/predicted.csv").unlink()
    (finder := Path("out/model/.DS_Store")).write_text("icons")
    command(*COMMANDS["export"])
    assert finder.read_text() == "icons"
    content = json.loads((path := Path("out/model/model.json")).read_text())
    path.write_text(json.dumps(content | {"fitted": {"temperature": 2.0}}))
    with pytest.raises(UserError, match=r"model\.json was changed after"):
        command(*COMMANDS["export"])


def test_compare_keeps_its_report_apart_from_the_predictions(made):
    with pytest.raises(UserError, match="must be another folder"):
        command("compare", "preds", "--out", "preds")
    command("compare", "preds", "--out", "preds/report")
    command(*COMMANDS["compare"])
    assert (
        Path("out/compared/metrics.csv").read_text() == Path("preds/report/metrics.csv").read_text()
    )


def test_an_export_through_a_link_replaces_its_target(made):
    Path("latest").symlink_to("out/model")
    command("export", "mine.yaml", "--out", "latest", "--calibrator", "none")
    assert Path("latest").is_symlink()
    assert json.loads(Path("out/model/model.json").read_text())["calibrator"] == "none"


def test_outputs_of_earlier_releases_are_recognised(made):
    """They have no record. Release 0.1.0 had a stamp, and 0.2.0 a summary like today's."""
    shutil.rmtree(STUDY / ".macso"), shutil.rmtree(STUDY / "tensorboard")
    made.configure({"bins": 10}, {"source": "t.csv"}).run()
    assert "10 bins" in made.page()

    shutil.rmtree(STUDY), (STUDY / "tables").mkdir(parents=True)
    sizes = {name: (STUDY / name).write_text("old") for name in ("metrics.csv", "tables/old.md")}
    (STUDY / ".stamp.json").write_text(json.dumps({"token": "abc", "sizes": sizes}))
    made.run()
    assert made.table("metrics.csv") and not (STUDY / "tables/old.md").exists()

    shutil.copytree(ROOT / "tests/stored/0.2.0-table", "old")
    command("predict", "old/model", "old/later.csv", "--out", "old/predicted.csv")
    command("export", "mine.yaml", "--out", "old/model")
    assert json.loads(Path("old/model/model.json").read_text())["format"] == 2


def test_a_read_only_copy_plans_and_exports(made, tmp_path_factory):
    shutil.rmtree("data")
    for path in Path("results/runs").rglob("evaluation-*"):
        path.unlink()
    # Root may write anywhere, unless it gives up that right.
    start = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    start += [sys.executable, "-m", "macso"]
    out, before = tmp_path_factory.mktemp("elsewhere") / "model", contents(".")
    subprocess.run(["chmod", "-R", "a-w", "."], check=True)
    try:
        assert "needs 0 trainings" in output_of([*start, "plan", "mine.yaml"])
        output_of([*start, "export", "mine.yaml", "--out", out])
    finally:
        subprocess.run(["chmod", "-R", "u+w", "."], check=True)
    assert contents(".") == before
    weights = (folder / "weights.safetensors" for folder in (out, Path("out/model")))
    assert len({path.read_bytes() for path in weights}) == 1


WAITING = """
import pathlib, time, sys
from macso.cli import main
from macso.deploy import model

def wait(*_, **__):
    pathlib.Path("waiting").touch()
    time.sleep(60)

model.Model.__init__ = wait
main()
"""


def test_sigterm_leaves_no_temporary_file(made):
    Path("scratch").mkdir()
    before, variables = contents("out"), os.environ | {"TMPDIR": str(made.folder / "scratch")}
    process = subprocess.Popen([sys.executable, "-c", WAITING, *COMMANDS["export"]], env=variables)
    wait_for(lambda: Path("waiting").exists() or process.poll() is not None)
    assert list(Path("scratch").glob("tmp*"))
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM
    assert contents("out") == before and not list(Path("out").glob(".macso-*"))
    assert not list(Path("scratch").glob("tmp*"))


def test_saved_predictions_keep_their_groups(project):
    rng = np.random.default_rng(0)
    for name in ("val", "test"):
        logits = rng.normal(size=(40, 2))
        np.savez(name, logits=logits, labels=np.arange(40) % 2, groups=np.arange(40) // 4)
    command("score", "test.npz", "--val", "val.npz", "--save", "saved.npz")
    assert np.load("saved.npz")["group"].tolist() == (np.arange(40) // 4).tolist()
