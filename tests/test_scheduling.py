import sys

from studies import ROOT, output_of

SNAKEFILE = """
import threading
from macso.launch import scheduling

scheduling.install()

rule all:
    input: expand("{n}.txt", n=range(12))

rule one:
    output: "{n}.txt"
    shell: "touch {output}"

onsuccess:
    timers = [t for t in threading.enumerate() if isinstance(t, threading.Timer)]
    print("timers:", sum(not timer.finished.is_set() for timer in timers))
"""


def test_the_scheduler_keeps_one_timer_and_a_rate_limit_still_lifts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--scheduler", "greedy"]
    output = output_of([*command, "--max-jobs-per-timespan", "8/1s"], PYTHONPATH=str(ROOT))
    assert len(list(tmp_path.glob("*.txt"))) == 12
    assert int(output.partition("timers:")[2].split()[0]) <= 1
