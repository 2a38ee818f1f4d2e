"""The one argument of every function that draws a kind of figure."""

from typing import NamedTuple

from macso.config.views import View
from macso.report.figures.style import Look, looks
from macso.summary.results import Outcome, Results


class Scene(NamedTuple):
    """The settings and results that one figure is drawn from.

    `outcomes` holds the experiments to draw. They belong to one data set, and each has a finished
    run. There is at least one, unless the figure's kind has `per_dataset=False`.
    """

    view: View
    outcomes: list[Outcome]
    results: Results

    @property
    def calibrator(self) -> str:
        """Return the calibrator to show, which is the first that the figure's settings name."""
        return self.view.calibrators[0]

    def look(self, outcome: Outcome) -> Look:
        """Return the colour and marker of an experiment's method, labelled with its title."""
        look = looks(self.results.outline.methods)[outcome.entry.method]
        return look._replace(label=outcome.title)
