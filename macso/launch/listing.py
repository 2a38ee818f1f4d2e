"""Lists every job of a study, finished or not, with its arguments, inputs and resources.

Snakemake then picks the jobs that need to run. A job that would only read stored runs has no data
among its inputs, so that results can be rebuilt without the data.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from macso.config.schema import USUAL_MINUTES
from macso.data.formats import ENCODER_WEIGHTS
from macso.data.prepared import INDEX
from macso.data.source import Source
from macso.launch.job_specs import JobSpec
from macso.launch.machine import Machine
from macso.runs.run import Run, readable
from macso.runs.spec import Recipe
from macso.study.experiment import Experiment
from macso.study.packing import minutes_per_run, packed
from macso.study.progress import Progress
from macso.study.selection import SELECTION
from macso.study.status import without_gpu
from macso.system.files import digest

Key = tuple[str, str, str]  # identifies an experiment: see `Experiment.key`
READ_ONLY_JOB = {"threads": 1, "gpu": 0, "mem_mb": 2000, "runtime": 30}  # its resources


def machine_of(progress: Progress) -> Machine:
    """Return the study's settings for where and how its jobs compute."""
    top = progress.plan.top
    folders = top.results_dir / "runs" / "gpus", top.results_dir / "runs" / "self-checks"
    needs_gpus = without_gpu(progress) is not None
    return Machine(top.device, top.compile, top.runs_per_gpu, *folders, needs_gpus)


def _name(label: str, runs: Sequence[Run]) -> str:
    """Return a job's name: a readable label, and a hash of its runs."""
    return f"{readable(label)}-{digest([str(run.folder) for run in runs])}".lstrip("-.")


def _place_name(seed: int, member: int) -> str:
    """Return "3" for seed 3, and "3m1" for member 1 of that seed's ensemble."""
    return f"{seed}m{member}" if member else str(seed)


def _data_inputs(runs: Sequence[Run]) -> dict[str, list[Path]]:
    """Return the data and the pretrained weights that some runs read."""
    weights = sorted({run.weights for run in runs if run.weights})
    return {"data": sorted({run.data / INDEX for run in runs}), "weights": weights}


class Listing:
    """The jobs that download, prepare, train, select and score. `Launch` adds the report's."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.plan = progress, progress.plan
        self.machine = machine_of(progress)
        self.jobs: dict[str, dict[str, JobSpec]] = defaultdict(dict)  # by rule and name
        # For each experiment, the output file of each training job, and the job's runs. The runs
        # of a `train_winner` job are None until the search has chosen their hyperparameters.
        self.searches: dict[Key, dict[Path, Sequence[Run]]] = defaultdict(dict)
        self.winners: dict[Key, dict[Path, Sequence[Run] | None]] = defaultdict(dict)
        self._trials: dict[str, Path] = {}  # the output of each data set's `trial` job
        for source in progress.sources:
            self._add_data(source)
        for path, backbone in progress.weights.items():
            self.jobs["weights"][path.stem] = JobSpec({"path": path, "backbone": backbone})
        for dataset in self.plan.datasets:
            self._add_trial(dataset)
        self._add_searches()
        for experiment in self.plan.experiments:
            folder = self.plan.folder_of(experiment)
            self._add_selection(experiment, folder)
            self._add_scoring(experiment, folder)
        self._order_predictors()

    def _machine(self, experiment: Experiment) -> Machine:
        return replace(self.machine, asks_for_gpu=experiment.resources.gpu > 0)

    def _resources(self, experiment: Experiment, minutes: int) -> dict[str, int]:
        """Return what a job that runs the experiment's networks asks of the scheduler."""
        asked = experiment.resources.model_dump(include={"threads", "gpu", "mem_mb"})
        gpus = 0 if self.machine.device == "cpu" else asked["gpu"]
        return asked | {"gpu": gpus, "runtime": minutes}

    def _add_data(self, source: Source) -> None:
        """Add the jobs that download a data set, and that decode or encode it."""
        inputs, name = {}, source.folder.name
        if not source.is_prepared:
            for path, download in source.downloads.items():
                job = JobSpec({"path": path, "download": download})
                self.jobs["fetch"][f"{path.name}-{path.parent.name}"] = job
            inputs["files"] = [*source.downloads, *(o.path for o in source.origins if o.path)]
            inputs["clean"] = [parent.folder / INDEX for parent in source.parents]
        if not (encoding := source.encoding):
            self.jobs["prepare"][name] = JobSpec({"source": source}, inputs)
            return
        self.jobs["encoder"][encoding.folder.name] = JobSpec({"encoding": encoding})
        if inputs:
            inputs["files"] = [encoding.folder / ENCODER_WEIGHTS]
        asks = any(e.resources.gpu for e in self.plan.experiments if e.source.encoding == encoding)
        asks = asks and not encoding.fine_tuned  # A tokenizer needs no GPU.
        arguments = {"source": source, "machine": replace(self.machine, asks_for_gpu=asks)}
        gpus = int(asks and bool(inputs) and self.machine.device != "cpu")
        self.jobs["encode"][name] = JobSpec(arguments, inputs, {"gpu": gpus})

    def _add_trial(self, dataset: str) -> None:
        """Add a job that tries each network and recipe once, and each setting of users' code."""
        trials: dict[tuple[str, Recipe], tuple[str, Run]] = {}
        for experiment in (
            e for e in self.plan.experiments if e.dataset == dataset and not e.reference
        ):
            for run in self.progress.left_of(experiment):
                spec = run.spec
                own = [part for part in spec.parts if not part.built_in]
                if own and spec.algorithm:  # The algorithm may not work with the user's loss.
                    own.append(spec.algorithm)
                key = repr([spec.model, spec.predictor, *own]), spec.recipe
                trials.setdefault(key, (experiment.method, run))
        if runs := [run for _, run in trials.values()]:
            scoring = self.plan.scoring
            name = _name(dataset, runs) + (f"-{scoring.name}" if scoring.own else "")
            self._trials[dataset] = output = self.plan.folder / "trials" / f"{name}.json"
            arguments = {"dataset": dataset, "runs": list(trials.values()), "output": output}
            arguments["scoring"] = scoring
            self.jobs["trial"][name] = JobSpec(arguments, _data_inputs(runs))

    def _training(self, experiment: Experiment, left: int, **arguments: object) -> JobSpec:
        """Return the spec of a training job, ``left`` of whose runs are unfinished."""
        arguments |= {"machine": self._machine(experiment), "criteria": self.plan.criteria}
        if not left:
            return JobSpec(arguments, resources=READ_ONLY_JOB)
        trials = [] if experiment.reference else [self._trials[experiment.dataset]]
        inputs = _data_inputs(experiment.first_runs) | {"trial": trials}
        minutes = left * minutes_per_run(experiment)
        return JobSpec(arguments, inputs, self._resources(experiment, minutes))

    def _add_searches(self) -> None:
        """Add the `train` jobs.

        Runs share a job only if the same experiments need them. So no experiment has to wait for
        a run that it does not need.
        """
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
                self.jobs["train"][name] = self._training(first, left, runs=runs, output=output)
                for key in group:
                    self.searches[key][output] = runs

    def _add_selection(self, experiment: Experiment, folder: Path) -> None:
        """Add an experiment's `select` job, and the jobs that train the winner's other runs."""
        searches = list(self.searches[experiment.key])
        arguments = {"experiment": experiment, "searches": searches, "folder": folder}
        self.jobs["select"][folder.name] = JobSpec(arguments, {"searches": searches})
        decided = self.progress.selections[experiment.key].search.complete
        later = self.progress.later_runs(experiment)
        for places in packed(experiment.later, experiment):
            runs = [run for run in later if run.place in places]
            span = f"{_place_name(*places[0])}-{_place_name(*places[-1])}"
            output = folder / f"seeds-{span}.json"
            self.winners[experiment.key][output] = runs if decided else None
            left = len(self.progress.waiting(runs) if decided else runs)
            self.jobs["train_winner"][f"{folder.name}-{span}"] = self._training(
                experiment, left, selection=folder / SELECTION, places=list(places), output=output
            )

    def _order_predictors(self) -> None:
        """Make a predictor's job wait for the jobs of the method whose runs it needs.

        If the study has no such method, the predictor's job trains those runs itself.
        """
        by_grid = {e.grid: e.key for e in self.plan.experiments if e.trained is e}
        jobs = {
            job.arguments["output"]: job
            for rule in ("train", "train_winner")
            for job in self.jobs[rule].values()
        }
        for experiment in self.plan.experiments:
            if experiment.trained is not experiment and (
                base := by_grid.get(experiment.trained.grid)
            ):
                needed = [*self.searches[base], *self.winners[base]]
                for output in (*self.searches[experiment.key], *self.winners[experiment.key]):
                    if jobs[output].inputs:  # A job whose runs have all finished needs nothing.
                        jobs[output].inputs["trained"] = needed

    def _add_scoring(self, experiment: Experiment, folder: Path) -> None:
        """Add an experiment's `evaluate` job, and its `shift` job if it has shifted or OOD sets."""
        scoring, code = self.plan.scoring, self.plan.scoring.shift_name
        arguments = {"experiment": experiment, "scoring": scoring, "code": code, "folder": folder}
        winners = list(self.winners[experiment.key])
        self.jobs["evaluate"][folder.name] = JobSpec(arguments, {"winner": winners})
        if not experiment.shifts:
            return
        inputs, resources = {}, READ_ONLY_JOB
        if unscored := self.progress.unscored[experiment.key]:
            inputs = _data_inputs(experiment.first_runs)
            inputs["shifted"] = [shift.source.folder / INDEX for shift in unscored]
            resources = self._resources(experiment, experiment.resources.runtime or USUAL_MINUTES)
        arguments = arguments | {"machine": self._machine(experiment)}
        self.jobs["shift"][folder.name] = JobSpec(arguments, inputs, resources)
