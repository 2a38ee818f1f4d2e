"""The kinds of figure. Each draws one data set, or returns None if it has nothing to show.

A kind's docstring is its caption.
"""

import inspect
from typing import Any

from macso.files import slug, write_json
from macso.report import outputs
from macso.report.figures import differences, learning, predictions, summaries
from macso.report.figures.fonts import make_legible
from macso.report.figures.scene import Scene
from macso.report.figures.style import MAX_LINES, USUAL, looks, notice, save, styled
from macso.report.results import Results

KINDS: dict[str, Any] = {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        *(differences.differences, summaries.severity, summaries.sweep, predictions.risk_coverage),
        *(predictions.reliability, predictions.errors, predictions.classwise, predictions.examples),
        *(learning.convergence, learning.penalty, learning.distances),
    )
}
ONE_LINE_EACH = ("severity", "errors", "classwise", "convergence", "examples", "risk-coverage")


def write_figures(results: Results) -> None:
    """Each as PNG and PDF, and the captions of those that show something."""
    outline, captions = results.outline, {}
    for name, view, entries in outputs.figures_of(outline):
        outcomes = [results.outcomes[entry.key] for entry in entries]
        outcomes, draw = [outcome for outcome in outcomes if outcome.runs], KINDS[view.kind]
        caption = " ".join(inspect.cleandoc(draw.__doc__).split())
        if view.kind in ONE_LINE_EACH and not view.methods and len(outcomes) > MAX_LINES:
            preferred = [outline.baseline, outline.focus, *USUAL, *outline.methods]
            outcomes.sort(key=lambda outcome: preferred.index(outcome.entry.method))
            outcomes = outcomes[:MAX_LINES]
            caption += (
                f" Only {MAX_LINES} methods are drawn: name others in the figure's `methods`."
            )
        stem = results.folder / "figures" / slug(name)
        with styled():
            figure = draw(Scene(view, outcomes, results, looks(outline.methods)))
            if figure:
                captions[name] = caption + make_legible(figure)
            else:  # Snakemake was promised the files
                figure = notice("No finished run has what this figure shows.")
            save(figure, *(stem.with_name(stem.name + end) for end in outputs.FIGURE_SUFFIXES))
    write_json(results.folder / outputs.CAPTIONS, captions)
