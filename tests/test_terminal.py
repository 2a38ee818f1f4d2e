"""What `macso run` prints, and how it stops."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from studies import ROOT, output_of
from test_faults import GATED, wait_for

import macso

RUN = [sys.executable, "-m", "macso", "run", "mine.yaml"]


def test_it_prints_the_findings_and_little_else(project):
    lines = project.macso("run", "mine.yaml").splitlines()
    assert lines[0] == "Study tiny needs 2 trainings (of 2) and no downloads."
    assert "Findings on toy" in lines and len(lines) < 20
    assert lines[-1] == f"Report: {project.folder}/results/tiny/report.html"
    again = project.macso("run", "mine.yaml").splitlines()
    assert again[1] == "Nothing to be done." and again[-5:] == lines[-5:]
    assert "rule report" in project.macso("run", "mine.yaml", "--verbose", "-R", "report")
    graph = subprocess.run([*RUN, "--dag"], capture_output=True, text=True, check=True).stdout
    assert graph.startswith("digraph") and graph.rstrip().endswith("}")


def test_an_error_is_its_cause_and_its_log(project):
    Path("gated.py").write_text(GATED.replace('with open("visits", "a")', "with 1 / 0"))
    project.configure(methods={"mine": {"loss": "gated:Gated"}})
    output = project.macso("run", "mine.yaml", fails=True)
    cause, log = re.search(r"Error: (.*)\n  Log: (.*)", output).groups()
    assert cause == "gated+macso, seed 0: ZeroDivisionError: division by zero"
    assert "gated.py" in Path(log).read_text() and "Traceback" not in output
    assert len(output.splitlines()) < 10


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGTERM]
)
def test_a_terminal_shows_the_runs_done_and_a_signal_stops_the_jobs(project, number):
    Path("gated.py").write_text(GATED)
    project.configure(methods={"mine": {"loss": "gated:Gated"}})
    screen, terminal = pty.openpty()
    process, shown = subprocess.Popen(RUN, stdout=terminal, stderr=terminal), []
    try:
        wait_for(lambda: shown.append(os.read(screen, 9999)) or b"1 of 2 runs" in b"".join(shown))
        wait_for(lambda: Path("visits").exists() and Path("visits").read_text())
        process.send_signal(number)
        assert process.wait() == 128 + number
        wait_for(lambda: not is_alive(Path("visits").read_text().strip()), seconds=10)
    finally:
        Path("open").touch()
    assert b"\r\033[K" in b"".join(shown)
    assert project.status()["partial"] == 1 and project.run() == 1


def test_the_version(project):
    assert project.macso("--version") == f"macso {macso.__version__}\n"


def test_the_workflow_ends_when_macso_run_is_killed(project):
    Path("gated.py").write_text(GATED)
    project.configure({"methods": "mine"}, methods={"mine": {"loss": "gated:Gated"}})
    process = subprocess.Popen(RUN, stdout=subprocess.DEVNULL)
    try:
        wait_for(lambda: Path("visits").exists() and Path("visits").read_text())
        (snakemake,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.kill(), process.wait()
        job = Path("visits").read_text().strip()
        wait_for(lambda: not is_alive(job) and not is_alive(snakemake), seconds=30)
    finally:
        Path("open").touch()


def test_data_that_cannot_be_read_is_named_as_the_cause(project):
    Path("t.csv").write_text("x,label\n1,a\n2\n3,b\n")
    cause = "line 3 has fewer values than the header"
    output = project.configure(toy={"source": "t.csv"}).macso("run", "mine.yaml", fails=True)
    assert cause in output.splitlines()[-1]
    assert cause in project.macso("plan", "mine.yaml")
    project.macso("report", "mine.yaml")
    assert "The data could not be read" in project.page() and cause in project.page()


def test_make_names_a_python_that_is_too_old(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9, 6)")
    (tmp_path / "envs").mkdir()
    for name in ("Makefile", "pyproject.toml", "envs/constraints.txt"):
        shutil.copy(ROOT / name, tmp_path / name)
    command = ["make", "-C", tmp_path, "demo", f"PYTHON={sys.executable}"]
    assert "needs Python 3.11" in output_of(command, fails=True, PYTHONPATH=str(tmp_path))
    assert not (tmp_path / ".venv").exists()
