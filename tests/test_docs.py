"""The code in the README, the manual and the examples."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import test_compare
from studies import ROOT, output_of
from test_tables import patients

README = ROOT / "README.md"
PAGES = [README, ROOT / "results/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    texts = (page.read_text(encoding="utf-8") for page in pages)
    return [block for text in texts for block in re.findall(f"(?s)```{language}\n(.*?)```", text)]


def save_the_readmes_files():
    Path("my_idea.py").write_text(blocks("python", [README])[0])
    for name, text in zip(("idea", "patients"), blocks("yaml", [README]), strict=True):
        Path(f"{name}.yaml").write_text(text)


@pytest.fixture
def reader(project):
    """A folder with the files that the manual speaks of."""
    extending, studies = ([ROOT / f"docs/{name}.md"] for name in ("extending", "studies"))
    Path("my_loss.py").write_text(blocks("python", extending)[0])
    Path("photos.yaml").write_text(blocks("yaml", extending)[0])
    Path("mine.yaml").write_text(blocks("yaml", studies)[0])
    runpy.run_path(str(ROOT / "examples/image_folder/draw_shapes.py"))
    Path("shapes").rename("photos")
    for method, make in (("nll", test_compare.sharp), ("other", test_compare.bent)):
        test_compare.save(Path("predictions"), method, make, seeds=[0])
    np.savez("test.npz", logits=3 * np.eye(3), labels=[0, 1, 1])
    for name, p in (("test", 0.7), ("val", 0.8)):
        Path(f"{name}.csv").write_text(f"label,prob\n1,{p}\n0,0.6\n1,0.5\n0,0.1\n")
    save_the_readmes_files()
    table = patients().rename(columns={"label": "diagnosis"})
    table.assign(visit=1, patient=table.index // 2).to_csv("patients.csv", index=False)
    shutil.copy("patients.csv", "new-patients.csv")
    return project


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                plain = (re.sub(r"[^\w -]", "", heading.lower()) for heading in headings)
                assert anchor in [heading.replace(" ", "-") for heading in plain], page


def test_python_blocks_run(capsys):
    for block in blocks("python"):
        exec(block, {})
        assert bool(capsys.readouterr().out) == ("print(" in block)


def test_config_blocks_plan(reader):
    for block in blocks("yaml"):
        reader.file.write_text(block)
        assert reader.launch().progress.left


@pytest.mark.slow
def test_commands_run_or_plan(reader):
    shutil.copytree(ROOT / "profiles", "profiles")
    lines = {
        tuple(shlex.split(line, comments=True))
        for block in blocks("sh")
        if "--out model" not in block  # test_install.py runs those
        for line in block.splitlines()
    }
    commands = [
        line for line in lines if line[0] in ("macso", "snakemake") and "--profile" not in line
    ]
    assert len(commands) > 8
    for program, *options in commands:
        options += ["-s", ROOT / "Snakefile"] * (program == "snakemake")
        options += ["-n"] * (program == "snakemake" or options[0] == "run")
        assert output_of([sys.executable, "-m", program, *options])


def test_the_manuals_own_loss_on_an_image_folder(reader):
    reader.file = reader.folder / "photos.yaml"
    assert len(reader.file.read_text().splitlines()) <= 15
    reader.options = {"studies": {"photos": {"seeds": 1}}, "datasets": {"photos": {"epochs": 2}}}
    assert reader.run() == 1 + 2 + 2
    pairs = {(row["method"], row["baseline"]) for row in reader.table("comparisons.csv", "photos")}
    assert {("mine", "nll"), ("mine", "fl+macso")} <= pairs


def test_the_plain_loop_learns(capsys):
    runpy.run_path(str(ROOT / "examples/plain_loop.py"))
    accuracy, ece = map(float, re.findall(r"0\.\d+", capsys.readouterr().out))
    assert accuracy > 0.65 and ece < 0.15


@pytest.mark.parametrize(
    ("folder", "study"), [("own_loss", "own-loss"), ("image_folder", "shapes")]
)
def test_the_example_studies_learn(project, folder, study):
    shutil.copytree(ROOT / "examples" / folder, project.folder, dirs_exist_ok=True)
    for script in Path().glob("draw_*.py"):
        runpy.run_path(str(script))
    project.file = project.folder / "study.yaml"
    project.options = {
        "studies": {study: {"seeds": 1}},
        "datasets": {"fashion-mini": {"epochs": 4}},
    }
    assert project.run() == 3
    assert min(float(row["Accuracy (%)"]) for row in project.table("tables/test.csv", study)) > 70


@pytest.mark.slow
@pytest.mark.parametrize("script", ["with_lightning.py", "with_trainer.py"])
def test_the_framework_examples_end_in_files_to_compare(project, script):
    output_of([sys.executable, ROOT / "examples/frameworks" / script])
    project.macso("compare", "predictions", "--out", "results/tiny")
    plain, ours = project.value("nll"), project.value("macso")
    assert len(ours) == 3 and ours != plain
    assert min(project.value("macso", "accuracy")) > 0.6
