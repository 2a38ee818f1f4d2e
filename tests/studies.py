"""A tiny study in a folder of its own, and ways to run it."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import in_process
import numpy as np
import yaml
from conftest import noisy_images

from macso.config.layers import stack
from macso.config.merge import Config, merge
from macso.launch.start import Launch
from macso.runs import identity
from macso.study.plan import Plan
from macso.study.progress import Progress

ROOT = Path(__file__).parents[1]
TINY = {
    "datasets": {"toy": {"source": "toy.npz", "model": {"name": "mlp", "width": 8}, "epochs": 2}},
    "methods": {"mine": {"loss": "focal", "penalty": {"name": "macso", "beta": 1}}},
    "studies": {"tiny": {"datasets": ["toy"], "methods": ["nll", "mine"], "seeds": 1}},
    "figures": {"differences": None, "reliability": None, "risk-coverage": None},
}


class Project:
    """A folder with toy data and a config. The test's working directory must be that folder."""

    def __init__(self, folder):
        self.folder, self.home, self.file = folder, ROOT, folder / "mine.yaml"
        self.options = {}
        self.save_data()
        self.configure()

    def save_data(self, seed=0):
        images, labels = noisy_images(150, seed=seed)
        np.savez(self.folder / "toy.npz", images=images, labels=labels)

    def configure(self, tiny=None, toy=None, **top):
        """Write the usual config, with changes to its study, its data set and its top level."""
        changes = {"studies": {"tiny": tiny or {}}, "datasets": {"toy": toy or {}}}
        self.file.write_text(yaml.safe_dump(merge(merge(TINY, changes), top), sort_keys=False))
        return self

    def layers(self):
        identity.forget()
        return stack(self.file.name, [], self.options)

    def plan(self):
        return Plan(Config(self.layers()))

    def progress(self):
        return Progress(self.plan())

    def launch(self):
        return Launch(self.layers())

    def run(self, *options, fails=False):
        """Run the workflow quickly (see in_process.py), and return the number of new runs."""
        before = self.records()
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in self.options.items()}
        given = [f"{key}={text}" for key, text in texts.items()]
        identity.forget()
        arguments = [*self.command(*options)[3:], *(["--config", *given] if given else [])]
        succeeded, logs = in_process.snakemake(arguments)
        self.jobs = sorted(log.parent.name for log in logs)
        self.output = "".join(log.read_text() for log in logs)
        assert succeeded != fails, self.output
        return len(self.records().items() - before.items())

    def own_checkout(self):
        """From now on use a copy of the code, which a test may edit."""
        self.home = self.folder / "checkout"
        for name in ("macso", "workflow", "profiles", "envs", "tests"):
            shutil.copytree(ROOT / name, self.home / name, ignore=shutil.ignore_patterns("*.xz"))
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(ROOT / name, self.home)
        return self

    def edit(self, name, old, new):
        text = (self.home / name).read_text()
        assert old in text
        (self.home / name).write_text(text.replace(old, new))

    def command(self, *options):
        start = [sys.executable, "-m", "snakemake", "-s", self.home / "Snakefile", "--cores", "2"]
        return [*start, "--configfile", self.file, "--nocolor", *options]

    def snakemake(self, *options, fails=False):
        """Run the workflow as a user does, keep its output, and return the number of new runs."""
        before = self.records()
        self.output = output_of(self.command(*options), fails)
        return len(self.records().items() - before.items())

    def macso(self, *arguments, fails=False):
        command = [sys.executable, "-m", "macso", *arguments]
        return output_of(command, fails, PYTHONPATH=str(self.home))

    def status(self):
        return json.loads(self.macso("plan", self.file, "--json"))

    def records(self):
        return {path: path.read_bytes() for path in self.folder.glob("results/runs/*/*/*/run.json")}

    def table(self, name, study="tiny"):
        with (self.folder / "results" / study / name).open(encoding="utf-8") as stream:
            return list(csv.DictReader(stream))

    def value(self, method, metric="nll"):
        wanted = {"method": method, "metric": metric, "split": "test", "calibrator": "none"}
        return [float(r["value"]) for r in self.table("metrics.csv") if wanted.items() <= r.items()]

    def page(self):
        return (self.folder / "results/tiny/report.html").read_text(encoding="utf-8")


def output_of(command, fails=False, **variables):
    """Return all that a command prints, after asserting that it fails only if it should."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, env=os.environ | variables, **streams)
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout
