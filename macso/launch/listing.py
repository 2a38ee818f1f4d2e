"""Every job of a study, finished or not, with what it is handed. Snakemake picks those to run.

A job that would only read stored runs has no data among its inputs, so that results can be
rebuilt without the data.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from macso.config.schema import USUAL_MINUTES
from macso.data.identity import Source
from macso.data.prepared import INDEX
from macso.data.sources import ENCODER_WEIGHTS
from macso.launch.job_specs import Job
from macso.launch.machine import Machine
from macso.runs.run import Run, readable
from macso.runs.spec import Recipe
from macso.study.experiment import Experiment
from macso.study.packing import minutes_per_run, packed
from macso.study.progress import Progress
from macso.study.selection import SELECTION
from macso.study.status import without_gpu
from macso.system.files import digest

Key = tuple[str, str, str]  # of an experiment
ONLY_READS = {"threads": 1, "gpu": 0, "mem_mb": 2000, "runtime": 30}


def machine_of(progress: Progress) -> Machine:
    top = progress.plan.top
    folders = top.results_dir / "runs" / "gpus", top.results_dir / "runs" / "self-checks"
    needs_gpus = without_gpu(progress) is not None
    return Machine(top.device, top.compile, top.runs_per_gpu, *folders, needs_gpus)


def _name(label: str, runs: Sequence[Run]) -> str:
    return f"{readable(label)}-{digest([str(run.folder) for run in runs])}".lstrip("-.")


def _firsts(experiment: Experiment) -> list[Run]:
    """A run of each candidate, any of which may win."""
    return [candidate.first for candidate in experiment.candidates]


def _data_inputs(runs: Sequence[Run]) -> dict[str, list[Path]]:
    weights = sorted({run.weights for run in runs if run.weights})
    return {"data": [runs[0].data / INDEX], "weights": weights}


class Listing:
    def __init__(self, progress: Progress) -> None:
        self.progress, self.plan = progress, progress.plan
        self.machine = machine_of(progress)
        self.jobs: dict[str, dict[str, Job]] = defaultdict(dict)  # by rule and name
        # By experiment, the outputs of its training jobs, each with its runs if they are known.
        self.searches: dict[Key, dict[Path, Sequence[Run]]] = defaultdict(dict)
        self.winners: dict[Key, dict[Path, Sequence[Run] | None]] = defaultdict(dict)
        self._trials: dict[str, Path] = {}
        for source in progress.sources:
            self._add_data(source)
        for path, backbone in progress.weights.items():
            self.jobs["weights"][path.stem] = Job(
                "data:weights", {"path": path, "backbone": backbone}
            )
        for dataset in self.plan.datasets:
            self._add_trial(dataset)
        self._add_searches()
        for experiment in self.plan.experiments:
            folder = self.plan.folder_of(experiment)
            self._add_selection(experiment, folder)
            self._add_scoring(experiment, folder)

    def _machine(self, experiment: Experiment) -> Machine:
        return replace(self.machine, asks_for_gpu=experiment.resources.gpu > 0)

    def _resources(self, experiment: Experiment, minutes: int) -> dict[str, int]:
        asked = experiment.resources.model_dump(include={"threads", "gpu", "mem_mb"})
        return asked | {"runtime": minutes} | ({"gpu": 0} if self.machine.device == "cpu" else {})

    def _add_data(self, source: Source) -> None:
        inputs, name = {}, source.folder.name
        if not source.is_prepared:
            for path, mirrors in source.downloads.items():
                job = Job("data:fetch", {"path": path, "mirrors": mirrors})
                self.jobs["fetch"][f"{path.name}-{path.parent.name}"] = job
            inputs["files"] = [*source.downloads, *(o.path for o in source.origins if o.path)]
            inputs["clean"] = [parent.folder / INDEX for parent in source.parents]
        if not (encoding := source.encoding):
            self.jobs["prepare"][name] = Job("data:prepare", {"source": source}, inputs)
            return
        self.jobs["encoder"][encoding.folder.name] = Job("data:encoder", {"encoding": encoding})
        if inputs:
            inputs["files"] = [encoding.folder / ENCODER_WEIGHTS]
        asks = any(e.resources.gpu for e in self.plan.experiments if e.source.encoding == encoding)
        arguments = {"source": source, "machine": replace(self.machine, asks_for_gpu=asks)}
        gpus = int(asks and bool(inputs) and self.machine.device != "cpu")
        self.jobs["encode"][name] = Job("data:encode", arguments, inputs, {"gpu": gpus})

    def _add_trial(self, dataset: str) -> None:
        """Each network and recipe is tried once, and a user's code with each of its settings."""
        trials: dict[tuple[str, Recipe], tuple[str, Run]] = {}
        for experiment in (e for e in self.plan.experiments if e.dataset == dataset):
            for run in self.progress.left_of(experiment):
                spec = run.spec
                parts = [spec.model, *(part for part in spec.parts if not part.built_in)]
                if spec.algorithm and parts[1:]:  # it may not go with the user's loss
                    parts.append(spec.algorithm)
                trials.setdefault((repr(parts), run.spec.recipe), (experiment.method, run))
        if runs := [run for _, run in trials.values()]:
            scoring = self.plan.scoring
            name = _name(dataset, runs) + (f"-{scoring.name}" if scoring.own else "")
            self._trials[dataset] = output = self.plan.folder / "trials" / f"{name}.json"
            arguments = {"dataset": dataset, "runs": list(trials.values()), "output": output}
            arguments["scoring"] = scoring
            self.jobs["trial"][name] = Job("train:trial", arguments, _data_inputs(runs))

    def _training(
        self, function: str, experiment: Experiment, left: int, **arguments: object
    ) -> Job:
        arguments |= {"machine": self._machine(experiment), "criteria": self.plan.criteria}
        if not left:
            return Job(function, arguments, resources=ONLY_READS)
        inputs = _data_inputs(_firsts(experiment)) | {"trial": [self._trials[experiment.dataset]]}
        minutes = left * minutes_per_run(experiment)
        return Job(function, arguments, inputs, self._resources(experiment, minutes))

    def _add_searches(self) -> None:
        """Runs share a job only if the same experiments need them, so none waits for another's."""
        users: dict[Path, list[Key]] = defaultdict(list)
        for experiment in self.plan.experiments:
            for run in experiment.search_runs:
                users[run.folder].append(experiment.key)
        groups: dict[tuple[Key, ...], list[Run]] = defaultdict(list)
        for folder, keys in users.items():
            groups[tuple(keys)].append(self.progress.runs[folder])
        experiments = {experiment.key: experiment for experiment in self.plan.experiments}
        for group, shared in groups.items():
            first = experiments[group[0]]
            for runs in packed(shared, first):
                name = _name(f"{first.dataset}-{first.method}", runs)
                output = self.plan.folder / "trainings" / f"{name}.json"
                left = len(self.progress.waiting(runs))
                job = self._training("train:train", first, left, runs=runs, output=output)
                self.jobs["train"][name] = job
                for key in group:
                    self.searches[key][output] = runs

    def _add_selection(self, experiment: Experiment, folder: Path) -> None:
        searches = list(self.searches[experiment.key])
        arguments = {"experiment": experiment, "searches": searches, "folder": folder}
        self.jobs["select"][folder.name] = Job("evaluate:select", arguments, {"searches": searches})
        decided = self.progress.selections[experiment.key].search.complete
        later = self.progress.later_runs(experiment)
        for places in packed(experiment.later, experiment):
            runs = [run for run in later if run.place in places]
            span = "-".join(
                f"{seed}m{member}" if member else str(seed)
                for seed, member in (places[0], places[-1])
            )
            output = folder / f"seeds-{span}.json"
            self.winners[experiment.key][output] = runs if decided else None
            self.jobs["train_winner"][f"{folder.name}-{span}"] = self._training(
                "train:train_winner",
                experiment,
                left=len(self.progress.waiting(runs) if decided else runs),
                selection=folder / SELECTION,
                places=list(places),
                output=output,
            )

    def _add_scoring(self, experiment: Experiment, folder: Path) -> None:
        scoring = self.plan.scoring
        common = {"scoring": scoring, "code": scoring.shift_name, "folder": folder}
        self.jobs["evaluate"][folder.name] = Job(
            "evaluate:evaluate",
            common | {"seeds": len(experiment.judged_seeds), "source": experiment.source},
            {"winner": list(self.winners[experiment.key])},
        )
        if not experiment.shifts:
            return
        inputs, resources = {}, ONLY_READS
        if unscored := self.progress.unscored[experiment.key]:
            inputs = _data_inputs(_firsts(experiment))
            inputs["shifted"] = [shift.source.folder / INDEX for shift in unscored]
            resources = self._resources(experiment, experiment.resources.runtime or USUAL_MINUTES)
        arguments = common | {
            "shifts": experiment.shifts,
            "averaged": experiment.averaged,
            "machine": self._machine(experiment),
        }
        self.jobs["shift"][folder.name] = Job("evaluate:shift", arguments, inputs, resources)
