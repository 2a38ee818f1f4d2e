"""The kinds of figure. Each draws one data set, or returns None if it has nothing to show.

A kind's docstring is its caption.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from macso.files import slug
from macso.report.figures import learning, predictions, summaries
from macso.report.figures.style import MAX_LINES, USUAL, Scene, looks, save, styled
from macso.report.outcomes import shown
from macso.report.results import Results

KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(summaries.differences, summaries.severity, summaries.sweep),
        *(predictions.reliability, predictions.errors, predictions.classwise, predictions.examples),
        *(learning.convergence, learning.penalty, learning.distances),
    )
}
ONE_LINE_EACH = ("severity", "errors", "classwise", "convergence", "examples")


def draw_all(results: Results, folder: Path) -> Iterator[tuple[str, str, str, Path]]:
    """Saves each as PDF and PNG, and yields its name, kind, caption and PNG."""
    plan = results.plan
    for label, view in plan.figures.items():
        if view is None:
            continue
        groups = {"": []} if view.kind == "distances" else shown(results.outcomes, view)
        for dataset, outcomes in groups.items():
            outcomes, draw = [outcome for outcome in outcomes if outcome.seeds], KINDS[view.kind]
            caption = " ".join(inspect.cleandoc(draw.__doc__).split())
            if view.kind in ONE_LINE_EACH and not view.methods and len(outcomes) > MAX_LINES:
                first = plan.baseline, plan.focus, *USUAL
                outcomes.sort(key=lambda o: (*first, o.cell.method).index(o.cell.method))
                outcomes = outcomes[:MAX_LINES]
                caption += (
                    f" Only {MAX_LINES} methods are drawn: name others in the figure's `methods`."
                )
            with styled():
                if figure := draw(Scene(view, outcomes, results, looks(plan.methods))):
                    name = "-".join(filter(None, (label, dataset)))
                    save(figure, folder / f"{slug(name)}.pdf", png := folder / f"{slug(name)}.png")
                    yield name, view.kind, caption, png
