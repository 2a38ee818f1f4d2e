"""How far a study has come. The stored runs alone decide that."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from macso.config.settings import Mistake
from macso.data.identity import Source
from macso.data.sources import Encoding
from macso.migrations.shifted_scores import earlier_scores
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment, Shift
from macso.study.plan import Plan
from macso.study.selection import choose, results_of
from macso.system.errors import require


def can_be_run(runs: list[Run], source: Source) -> bool:
    return source.at_hand and all((run.folder / store.WEIGHTS).exists() for run in runs)


class Progress:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # All runs that are known: the searches', and those of the winners of finished searches.
        self.runs = {run.folder: run for e in plan.experiments for run in e.search_runs}
        self.run_results = results_of(self.runs.values(), plan.criteria)
        self.selections = {e.key: choose(e, self.run_results) for e in plan.experiments}
        undecided: dict[tuple, Run] = {}  # a method and its ensemble will have the same winner
        for experiment in plan.experiments:
            later = self.later_runs(experiment)
            self.run_results |= results_of(later, plan.criteria)
            if self.selections[experiment.key].search.complete:
                self.runs |= {run.folder: run for run in later}
            else:
                grid = tuple(candidate.first.folder for candidate in experiment.candidates)
                undecided |= {(grid, run.place): run for run in later}
        self.undecided = list(undecided.values())  # what the other winners' runs will be like

    def later_runs(self, experiment: Experiment) -> list[Run]:
        """The winner's runs beyond the search; until there is a winner, the first candidate's."""
        selection = self.selections[experiment.key]
        if selection.search.complete:
            return [run for run in selection.runs if run.place in experiment.later]
        return [experiment.candidates[0].run(*place) for place in experiment.later]

    def waiting(self, runs: Iterable[Run]) -> list[Run]:
        return [run for run in runs if str(run.folder) not in self.run_results]

    def left_of(self, experiment: Experiment) -> list[Run]:
        """The trainings that an experiment still needs."""
        search, later = self.waiting(experiment.search_runs), self.later_runs(experiment)
        return search + later if search else self.waiting(later)

    @cached_property
    def left(self) -> list[Run]:
        return self.waiting(self.runs.values()) + self.undecided

    @cached_property
    def unscored(self) -> dict[tuple[str, str, str], list[Shift]]:
        """By experiment, the shifted sets that one of its networks must still be run on."""
        return {
            e.key: [shift for shift in e.shifts if self.left_of(e) or self._lacks(e, shift)]
            for e in self.plan.experiments
        }

    def _lacks(self, experiment: Experiment, shift: Shift) -> bool:
        scoring, source = self.plan.scoring, shift.source
        for runs in self.selections[experiment.key].finished():
            if scoring.shifted(runs, source.folder.name):
                continue
            if can_be_run(runs, source) or not earlier_scores(runs, source, scoring).scores:
                return True
        return False

    @cached_property
    def sources(self) -> list[Source]:
        """The data that the work left needs."""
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
        """The pretrained networks that the work left needs, by their files."""
        return {
            run.weights: str(run.spec.pretrained)
            for experiment in self.plan.experiments
            if self.left_of(experiment) or self.unscored[experiment.key]
            for run in (candidate.first for candidate in experiment.candidates)
            if run.weights
        }

    @cached_property
    def encodings(self) -> list[Encoding]:
        """The encoders that the work left needs."""
        return list({s.encoding for s in self.sources if s.encoding and not s.is_prepared})

    def require_sources(self) -> None:
        """Tables can be made without a user's files, but nothing can be trained."""
        if any(encoding.name.startswith("hf/") for encoding in self.encodings):
            require("text", "transformers")
        if self.plan.top.tensorboard:
            require("tensorboard", "tensorboard")
        with self.plan.config.blame():
            for origin in (origin for source in self.sources for origin in source.origins):
                if origin.path and not origin.path.exists():
                    raise Mistake(tuple(origin.place.split(".")), f"{origin.path} does not exist")
