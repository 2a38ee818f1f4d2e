"""How far a study has come. The stored runs alone decide that."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from macso.config.settings import Mistake
from macso.data.identity import Source
from macso.evaluation import first_release
from macso.runs import store
from macso.runs.run import Run
from macso.study.experiment import Experiment, Shift
from macso.study.plan import Plan
from macso.study.selection import choose, endings_of


class Progress:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # All runs that are known: the searches', and those of the winners of finished searches.
        self.runs = {run.folder: run for e in plan.experiments for run in e.search_runs}
        self.endings = endings_of(self.runs.values(), plan.study.select)
        self.selections = {e.key: choose(e, self.endings) for e in plan.experiments}
        self.undecided: list[Run] = []  # what the other winners' runs will be like
        for experiment in plan.experiments:
            later = self.later_runs(experiment)
            self.endings |= endings_of(later, plan.study.select)
            if self.selections[experiment.key].complete:
                self.runs |= {run.folder: run for run in later}
            else:
                self.undecided += later

    def later_runs(self, experiment: Experiment) -> list[Run]:
        """The winner's runs beyond the search; until there is a winner, the first candidate's."""
        selection = self.selections[experiment.key]
        if selection.complete:
            return [run for run in selection.runs if run.spec.seed in experiment.later_seeds]
        return [experiment.candidates[0].run(seed) for seed in experiment.later_seeds]

    def waiting(self, runs: Iterable[Run]) -> list[Run]:
        return [run for run in runs if str(run.folder) not in self.endings]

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
        for run in self.selections[experiment.key].finished_runs():
            if scoring.shifted(run, source.folder.name):
                continue
            can_be_run = (run.folder / store.WEIGHTS).exists() and source.at_hand
            if can_be_run or not first_release.has_shifted(run.folder, source.folder.name, scoring):
                return True
        return False

    @cached_property
    def sources(self) -> list[Source]:
        """The data that the work left needs."""
        needed: dict[str, Source] = {}
        for experiment in self.plan.experiments:
            shifted = [shift.source for shift in self.unscored[experiment.key]]
            if shifted or self.left_of(experiment):
                needed |= {source.folder.name: source for source in (experiment.source, *shifted)}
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

    def require_sources(self) -> None:
        """Tables can be made without a user's files, but nothing can be trained."""
        with self.plan.config.blame():
            for origin in (origin for source in self.sources for origin in source.origins):
                if origin.path and not origin.path.exists():
                    raise Mistake(tuple(origin.place.split(".")), f"{origin.path} does not exist")
