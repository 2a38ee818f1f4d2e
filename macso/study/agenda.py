"""The jobs that a plan still needs, and their order. Stored results alone decide what is done."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from macso.config.schema import Resources
from macso.config.settings import Mistake
from macso.data.identity import Origin, Source
from macso.data.prepared import Prepared
from macso.files import read_json
from macso.runs import store
from macso.study.plan import Plan
from macso.study.runs import Cell, Run
from macso.study.selection import choose

Key = tuple[str, str]  # a job's stage and name


@dataclass(frozen=True)
class Job:
    after: list[Key]
    resources: Resources = field(default_factory=Resources)


class Agenda:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)
        self.runs: dict[str, Run] = {}  # all that are known so far
        self.undecided: list[Run] = []  # stand-ins for the runs of winners not yet chosen
        self.download_bytes = 0
        self.missing: list[Origin] = []  # sources that jobs need, but that are gone
        self._trial = Job([])
        for cell in plan.cells:
            self._add_cell(cell)

    def _add(self, stage: str, name: str, job: Job) -> Key:
        self.jobs[stage].setdefault(name, job)
        return stage, name

    def _add_cell(self, cell: Cell) -> None:
        search, selection, evaluation = cell.search_runs, choose(cell), self.plan.evaluation
        if selection.complete:
            after = self._train(search + selection.runs, cell)
            records = [(run.folder, store.finished(run.folder)) for run in selection.runs]
            folders = [folder for folder, r in records if not r or r["status"] == "finished"]
            folders = [folder for folder in folders if store.finished(folder)]
            unscored = not all(read_json(evaluation.path(folder)) for folder in folders)
            paths = [evaluation.shift_path(f, s.source.name) for f in folders for s in cell.shifts]
            unshifted = not all(map(read_json, paths))
        else:
            after = self._train(search, cell)
            if len(cell.candidates) > 1:
                after = [self._add("select", cell.key, Job(after))]
            rest = Job(after, cell.resources)
            seeds = range(cell.search_seeds, cell.seeds)
            after = [
                self._add("train_winner", f"{cell.key}-s{seed}", rest) for seed in seeds
            ] or after
            self.undecided += map(cell.candidates[0].run, seeds)
            unscored = unshifted = True
        scored = [self._add("evaluate", cell.key, Job(after))] if unscored or after else []
        if cell.shifts and (unshifted or after):
            for shift in cell.shifts:
                self._prepare(shift.source)
            self._fetch_weights(search)
            ready = self._add("check", "all", self._trial)
            self._add("shift", cell.key, Job([*scored, ready], cell.resources))

    def _train(self, runs: list[Run], cell: Cell) -> list[Key]:
        self.runs |= {run.key: run for run in runs}
        waiting = {run.key: run for run in runs if not store.finished(run.folder)}
        if not waiting:
            return []
        self._prepare(cell.candidates[0].source)
        self._fetch_weights(waiting.values())
        job = Job([self._add("check", "all", self._trial)], cell.resources)
        return [self._add("train", key, job) for key in waiting]

    def _fetch_weights(self, runs: Iterable[Run]) -> None:
        for weights in {run.weights for run in runs}:
            if weights and not weights.exists():
                self._before_trial(self._add("weights", weights.stem, Job([])))

    def _before_trial(self, key: Key) -> None:
        """One trial waits for all the data, and every training waits for the trial."""
        if key not in self._trial.after:
            self._trial.after.append(key)

    def _prepare(self, source: Source) -> list[Key]:
        self.missing += [o for o in source.origins if o.path and not o.path.exists()]
        after = self._prepare(source.clean) if source.clean else []
        if Prepared.open(source.folder):
            return []
        for origin in source.origins:
            for path, download in origin.downloads.items():
                if path.name not in self.jobs["fetch"] and not path.exists():
                    self.download_bytes += download.size
                after.append(self._add("fetch", path.name, Job([])))
        self._before_trial(key := self._add("prepare", source.name, Job(after)))
        return [key]

    def require_sources(self) -> None:
        """Tables can be made without a user's files, but nothing can be trained."""
        with self.plan.config.blame():
            for origin in self.missing:
                raise Mistake(tuple(origin.place.split(".")), f"{origin.path} does not exist")

    @property
    def pending(self) -> bool:
        return any(self.jobs.values())

    @property
    def left(self) -> list[Run]:
        """The trainings that are left."""
        return [self.runs[key] for key in self.jobs["train"]] + self.undecided

    @property
    def trainings(self) -> int:
        return len(self.left)
