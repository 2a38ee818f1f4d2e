"""Compares a study's plan with the stored runs, to find the work that is left.

Only the runs' folders decide what is finished. Snakemake's own records play no part.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from macso.config.settings import Mistake
from macso.data.formats import Encoding
from macso.data.source import Source
from macso.migrations.shifted_scores import earlier_scores
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment, Shift
from macso.study.plan import Plan
from macso.study.selection import Selection, choose, results_of
from macso.system.errors import require


def _later_runs(experiment: Experiment, selection: Selection) -> list[Run]:
    if selection.search.complete:
        return [run for run in selection.runs if run.place in experiment.later]
    return [experiment.candidates[0].run(*place) for place in experiment.later]


class Progress:
    """The state of a study at the moment when this object is made.

    Attributes:
        runs: every run whose settings are known, by its folder. These are the runs of all
            searches, and the winners' runs of the searches that have finished.
        trainings: those of the runs that train a model, and do not only apply a predictor.
        run_results: the results of the runs that have finished or diverged.
        selections: the winner so far of each experiment, by the experiment's key.
        undecided: a placeholder for each run of a winner that is not yet known. It has the
            settings of the first candidate, and serves to count the runs and guess their cost.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.selections = plan, dict[tuple[str, str, str], Selection]()
        searches = [e.search_runs for e in plan.experiments]
        searches += [e.trained.search_runs for e in plan.experiments if e.trained is not e]
        self.runs = {run.folder: run for runs in searches for run in runs}
        self.run_results = results_of(self.runs.values(), plan.criteria)
        undecided: dict[tuple, Run] = {}  # a method and its ensemble will have the same winner
        for experiment in plan.experiments:
            self.selections[experiment.key] = selection = choose(experiment, self.run_results)
            later = _later_runs(experiment, selection)
            self.run_results |= results_of(later, plan.criteria)
            if selection.search.complete:
                self.runs |= {run.folder: run for run in later}
            if (trained := experiment.trained) is not experiment:
                selection = choose(trained, self.run_results)
                later = _later_runs(trained, selection)
                self.run_results |= results_of(later, plan.criteria)
            if selection.search.complete:
                self.runs |= {run.folder: run for run in later}
            else:
                undecided |= {(trained.grid, run.place): run for run in later}
        self.undecided = list(undecided.values())
        self.trainings = [run for run in self.runs.values() if not run.prediction]

    def later_runs(self, experiment: Experiment) -> list[Run]:
        """Return the winner's runs beyond the search, or placeholders if it is not yet known."""
        return _later_runs(experiment, self.selections[experiment.key])

    def waiting(self, runs: Iterable[Run]) -> list[Run]:
        """Return the runs that have neither finished nor diverged."""
        return [run for run in runs if str(run.folder) not in self.run_results]

    def left_of(self, experiment: Experiment) -> list[Run]:
        """Return the runs that an experiment still needs, with its predictor if it has one."""
        search, later = self.waiting(experiment.search_runs), self.later_runs(experiment)
        return search + later if search else self.waiting(later)

    @cached_property
    def left(self) -> list[Run]:
        """Return the trainings that the study still needs. A shared run is listed once."""
        return self.waiting(self.trainings) + self.undecided

    @cached_property
    def predictions_left(self) -> int:
        """Return the number of times that a predictor must still be applied to a trained run."""
        return sum(bool(run.prediction) for e in self.plan.experiments for run in self.left_of(e))

    @property
    def is_unfinished(self) -> bool:
        """Return whether any model must still be trained or run."""
        return bool(self.left or self.predictions_left) or any(self.unscored.values())

    @cached_property
    def unscored(self) -> dict[tuple[str, str, str], list[Shift]]:
        """Return the shifted and OOD sets that are still to be scored, by experiment."""
        return {
            e.key: [shift for shift in e.shifts if self.left_of(e) or self._lacks(e, shift)]
            for e in self.plan.experiments
        }

    def _lacks(self, experiment: Experiment, shift: Shift) -> bool:
        """Return whether a finished seed must still be scored on a shifted or OOD set.

        An earlier release's scores count only if the data or the weights are no longer there.
        """
        scoring, source = self.plan.scoring, shift.source
        for runs in self.selections[experiment.key].finished():
            if scoring.shifted(runs, source.folder.name):
                continue
            can_score = source.is_available and all(
                (r.trained.folder / store.WEIGHTS).exists() for r in runs
            )
            if can_score or not earlier_scores(runs, source, scoring).scores:
                return True
        return False

    @cached_property
    def sources(self) -> list[Source]:
        """Return the data sets that the work left needs, and the sets they are made from."""
        needed: dict[str, Source] = {}
        for experiment in self.plan.experiments:
            shifted = [shift.source for shift in self.unscored[experiment.key]]
            if shifted or self.left_of(experiment):
                for wanted in (experiment.source, *shifted):
                    if wanted.folder.name not in needed:
                        needed |= {source.folder.name: source for source in wanted.lineage()}
        return list(needed.values())

    @cached_property
    def weights(self) -> dict[Path, str]:
        """Return the names of timm's pretrained networks that the work left needs, by file."""
        return {
            run.weights: str(run.spec.pretrained)
            for experiment in self.plan.experiments
            if self.left_of(experiment) or self.unscored[experiment.key]
            for run in experiment.first_runs
            if run.weights and not experiment.source.is_tokenized
        }

    @cached_property
    def encodings(self) -> list[Encoding]:
        """Return the encoders, and the text models to fine-tune, that the work left needs."""
        needing = [s for s in self.sources if s.is_tokenized or not s.is_prepared]
        return list({source.encoding for source in needing if source.encoding})

    def require_sources(self) -> None:
        """Raise an error if the work left needs a file or an optional library that is missing.

        A finished study passes without the user's data, so its report can still be made.
        """
        if any(encoding.name.startswith("hf/") for encoding in self.encodings):
            require("text", "transformers")
        if any(run.spec.model.settings.get("lora") for run in self.left):
            require("lora", "peft")
        if self.plan.top.tensorboard:
            require("tensorboard", "tensorboard")
        with self.plan.config.blame():
            for origin in (origin for source in self.sources for origin in source.origins):
                if origin.path and not origin.path.exists():
                    raise Mistake(tuple(origin.place.split(".")), f"{origin.path} does not exist")
