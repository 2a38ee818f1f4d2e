"""The kinds of figure. Each draws one data set, or returns None if it has nothing to show.

A kind's docstring is its caption.
"""

import inspect
from functools import partial
from typing import Any

from macso.report import outputs
from macso.report.figures import differences, learning, predictions, summaries
from macso.report.figures.fonts import make_legible
from macso.report.figures.scene import Scene
from macso.report.figures.style import MAX_LINES, USUAL, looks, notice, save, styled
from macso.summary.results import Results
from macso.system.files import slug, write_json
from macso.system.progress_bars import progress
from macso.system.subprocesses import side_by_side

KINDS: dict[str, Any] = {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        *(differences.differences, summaries.severity, summaries.sweep, predictions.risk_coverage),
        *(predictions.reliability, predictions.errors, predictions.classwise, predictions.examples),
        *(learning.convergence, learning.penalty, learning.distances),
    )
}
ONE_LINE_EACH = ("severity", "errors", "classwise", "convergence", "examples", "risk-coverage")


def _write(results: Results, picture: outputs.Picture) -> str | None:
    """Returns its caption, if it shows something."""
    name, view, entries = picture
    outline, draw = results.outline, KINDS[view.kind]
    outcomes = [results.outcomes[entry.key] for entry in entries]
    outcomes = [outcome for outcome in outcomes if outcome.runs]
    caption = " ".join(inspect.cleandoc(draw.__doc__).split())
    if view.kind in ONE_LINE_EACH and not view.methods and len(outcomes) > MAX_LINES:
        preferred = [outline.baseline, outline.focus, *USUAL, *outline.methods]
        outcomes.sort(key=lambda outcome: preferred.index(outcome.entry.method))
        outcomes = outcomes[:MAX_LINES]
        caption += f" Only {MAX_LINES} methods are drawn: name others in the figure's `methods`."
    paths = [results.folder / "figures" / (slug(name) + end) for end in outputs.FIGURE_SUFFIXES]
    with styled():
        if figure := draw(Scene(view, outcomes, results, looks(outline.methods))):
            caption += make_legible(figure)
            save(figure, *paths)
            return caption
        # Snakemake was promised the files.
        save(notice("No finished run has what this figure shows."), *paths)
        return None


def write_figures(results: Results, processes: int = 1) -> None:
    """Each as PNG and PDF, and the captions of those that show something."""
    pictures = outputs.figures_of(results.outline)
    captions = side_by_side([partial(_write, results, one) for one in pictures], processes)
    drawn = zip(progress(pictures, "Drawing"), captions, strict=True)
    write_json(results.folder / outputs.CAPTIONS, {one.name: text for one, text in drawn if text})
