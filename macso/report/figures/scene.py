"""What one figure is drawn from."""

from dataclasses import dataclass
from typing import Any

from macso.config.views import View
from macso.summary.results import Outcome, Results


@dataclass(frozen=True)
class Scene:
    view: View
    outcomes: list[Outcome]  # of one data set, each with a finished run
    results: Results
    looks: dict[str, dict[str, Any]]  # by method

    @property
    def calibrator(self) -> str:
        return self.view.calibrators[0]

    def look(self, outcome: Outcome) -> dict[str, Any]:
        return self.looks[outcome.entry.method] | {"label": outcome.title}

    def colour(self, method: str) -> str:
        return str(self.looks[method]["color"])
