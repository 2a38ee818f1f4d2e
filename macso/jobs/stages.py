"""What each stage's job does. A stage imports torch or pandas only if it needs them."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

from macso.data import download
from macso.data.identity import Source
from macso.data.prepare import prepare
from macso.data.prepared import Prepared
from macso.errors import UserError, cause_of
from macso.evaluation.stored import predictions
from macso.files import read_json, write_json
from macso.jobs import gpus
from macso.runs import identity, store
from macso.study import status
from macso.study.agenda import Agenda
from macso.study.plan import Plan
from macso.study.runs import Cell, Run, code_of
from macso.study.selection import choose
from macso.study.sources import averaged

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
CHANGED = (
    "the code or the stored runs changed while this job waited, so it is no longer part of the "
    "study. Nothing is lost: start the study again."
)


def _still_planned(items: Mapping[str, Item], name: str) -> Item:
    if name not in items:
        raise UserError(CHANGED)
    return items[name]


@dataclass
class Stages:
    plan: Plan
    threads: int = 1
    log: Path | None = None
    scheduled: bool = False

    def fetch(self, name: str) -> None:
        origins = [origin for source in self._sources().values() for origin in source.origins]
        files = {path.name: (path, file) for o in origins for path, file in o.downloads.items()}
        download.fetch(*_still_planned(files, name))

    def weights(self, name: str) -> None:
        runs = (runs[0] for cell in self.plan.cells for runs in cell.search)
        wanted = {
            r.weights.stem: (r.weights, str(r.training.pretrained)) for r in runs if r.weights
        }
        download.fetch_weights(*_still_planned(wanted, name))

    def prepare(self, name: str) -> None:
        for note in prepare(_still_planned(self._sources(), name)).notes:
            print(note)

    def check(self, _: str) -> None:
        """Try each network with each data set, and each of the user's losses with its settings."""
        from macso.training.trial import try_out

        trials: dict[str, tuple[Cell, Run]] = {}
        for cell in self.plan.cells:
            self._check_averaged(cell)
            for run in cell.search_runs:
                own = [part for part in run.training.parts if not part.built_in]
                recipe = replace(run.training.recipe, batch_size=0)  # a trial has its own
                key = repr([run.source.name, run.training.model, recipe, own])
                if key not in trials and not store.finished(run.folder):
                    trials[key] = cell, run
        for cell, run in trials.values():
            try:
                try_out(run.training, prepare(run.source), run.weights)
                self._import_code(run)
            except UserError as error:
                where = f"method '{cell.method}' on data set '{cell.dataset}'"
                raise UserError(f"{where}: {error}") from None

    def train(self, name: str) -> None:
        runs = {run.key: run for cell in self.plan.cells for run in cell.search_runs}
        if name not in runs:  # a remaining seed of a winner that is already known
            runs = {run.key: run for cell in self.plan.cells for run in self._remaining(cell, name)}
        self._train(_still_planned(runs, name))

    def select(self, name: str) -> None:
        selection = choose(cell := self._cell(name))
        for candidate, score in selection.scores:
            mark = " (selected)" if candidate is selection.winner else ""
            print(f"{cell.title}, {candidate.label}: validation NLL {score:.4f}{mark}")

    def train_winner(self, name: str) -> None:
        cell, _, seed = name.rpartition("-s")
        if runs := choose(self._cell(cell)).runs:
            self._train(runs[int(seed)])

    def evaluate(self, name: str) -> None:
        for run in self._usable(self._cell(name)):
            self.plan.evaluation.of(run.folder)

    def shift(self, name: str) -> None:
        cell, evaluation = self._cell(name), self.plan.evaluation
        with self._device() as device:
            from macso.training import shift

            for run in self._usable(cell):
                paths = {
                    evaluation.shift_path(run.folder, shifted.source.name): shifted.source
                    for shifted in cell.shifts
                }
                if not (missing := [path for path in paths if not read_json(path)]):
                    continue
                self._import_code(run)
                network = shift.Network(run.training, prepare(run.source), run.weights)
                logits = predictions(run.folder)["test_logits"]
                shift.restore(
                    network, run.folder / store.WEIGHTS, prepare(run.source), logits, device
                )
                fitted = evaluation.of(run.folder)["fitted"]
                for path in missing:
                    data = prepare(paths[path])
                    rows = shift.score_shifted(network, data, device, fitted, evaluation.bins)
                    write_json(path, rows)

    def report(self, _: str) -> None:
        from macso.report.build import build

        if Agenda(self.plan).pending:
            raise UserError(CHANGED)
        build(self.plan)

    def time(self, _: str) -> None:
        """Print what an epoch costs for each kind of run that is left, as JSON."""
        agenda = Agenda(self.plan)
        runs = {status.kind_of(run): run for run in agenda.left}
        for name in agenda.jobs["weights"]:
            self.weights(name)
        for origin in (origin for run in runs.values() for origin in run.source.origins):
            for path in origin.downloads:
                if path.name in agenda.jobs["fetch"]:
                    self.fetch(path.name)
        with self._device() as device:
            from macso.training.trial import time_epoch

            timings = {
                kind: time_epoch(run.training, prepare(run.source), run.weights, device)
                for kind, run in runs.items()
            }
        print(json.dumps(timings))

    def _check_averaged(self, cell: Cell) -> None:
        shifted = [(shift.block, Prepared.open(shift.source.folder)) for shift in cell.shifts]
        if shifted and all(data for _, data in shifted):
            blocks = [own or block for own, data in shifted if data for block in data.blocks]
            averaged(self.plan.config, cell.dataset, {b.rpartition("/")[0] for b in blocks})

    def _sources(self) -> dict[str, Source]:
        shifted = [shift.source for cell in self.plan.cells for shift in cell.shifts]
        clean = [cell.candidates[0].source for cell in self.plan.cells]
        return {source.name: source for source in clean + shifted}

    def _cell(self, name: str) -> Cell:
        return _still_planned({cell.key: cell for cell in self.plan.cells}, name)

    def _remaining(self, cell: Cell, name: str) -> list[Run]:
        if not any(candidate.settings in name for candidate in cell.candidates):
            return []
        return choose(cell).runs

    def _usable(self, cell: Cell) -> list[Run]:
        return [run for run in choose(cell).runs if store.state(run.folder) == "finished"]

    @contextmanager
    def _device(self) -> Iterator["torch.device"]:
        top = self.plan.top
        mine = [] if self.scheduled or top.device == "cpu" else gpus.visible()
        if top.compile:  # shared by all runs, and by all nodes
            os.environ.setdefault(
                "TORCHINDUCTOR_CACHE_DIR", str(top.data_dir.absolute() / "compiled")
            )
        with gpus.slot(mine, top.runs_per_gpu, top.results_dir / "runs" / "gpus"):
            from macso.training.device import set_up

            yield set_up(top.device, self.threads)

    def _import_code(self, run: Run) -> None:
        """Load the run's code, then make sure that it is still the code in the run's name."""
        # Python would trust the cached bytecode of a file edited twice within a second.
        sys.dont_write_bytecode = True
        for target in ("macso.training.loop", *(part.target for part in run.training.parts)):
            resolve_name(target)
        identity.forget()
        if code_of(run.training, self.plan.config.folders) != run.code:
            raise UserError(
                f"{CHANGED} If this happens every time, your code changes sys.path, which hides "
                "its helpers from the plan: put them beside the config, or on PYTHONPATH."
            )

    def _train(self, run: Run) -> None:
        with store.locked(run.folder):
            if store.finished(run.folder):
                return
            if store.state(run.folder) == "damaged":
                store.set_aside(run.folder)
            failure = run.folder / store.FAILURE
            failure.unlink(missing_ok=True)
            try:
                with self._device() as device:
                    from macso.training.run import train

                    self._import_code(run)
                    data = prepare(run.source)
                    train(
                        run.training, data, run.folder, device, run.weights, self.plan.top.compile
                    )
            except Exception as error:
                with suppress(OSError):  # the disk may be full
                    log = self.log and str(self.log.absolute())
                    write_json(failure, {"cause": cause_of(error), "log": log})
                raise
