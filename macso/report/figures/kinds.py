"""Draws and saves each figure of a study, with the function that is registered for its kind."""

from functools import partial
from pkgutil import resolve_name

from matplotlib.figure import Figure

from macso.config.view_kinds import FIGURES
from macso.report import outputs
from macso.report.figures.fonts import make_legible
from macso.report.figures.scene import Scene
from macso.report.figures.style import USUAL, WIDTH, save, styled
from macso.summary.results import Results
from macso.system.files import slug, write_json
from macso.system.progress_bars import progress
from macso.system.subprocesses import in_parallel

MAX_METHODS = 8  # in a figure whose kind has `limit_methods`


def _write_figure(results: Results, picture: outputs.Picture) -> str | None:
    """Save a figure as PNG and PDF. Return its caption, or None if it has nothing to show."""
    name, view, entries = picture
    outline, kind = results.outline, FIGURES[view.kind]
    outcomes = [results.outcomes[entry.key] for entry in entries]
    outcomes = [outcome for outcome in outcomes if outcome.runs]
    caption = kind.caption
    if kind.limit_methods and not view.methods and len(outcomes) > MAX_METHODS:
        references = [entry.method for entry in entries if entry.reference]
        preferred = [outline.baseline, outline.focus, *references, *USUAL, *outline.methods]
        outcomes.sort(key=lambda outcome: preferred.index(outcome.entry.method))
        outcomes = outcomes[:MAX_METHODS]
        caption += f" Only {MAX_METHODS} methods are drawn. Name others in the figure's `methods`."
    paths = [results.folder / "figures" / (slug(name) + end) for end in outputs.FIGURE_SUFFIXES]
    draw = resolve_name(kind.target)
    with styled():
        if (outcomes or not kind.per_dataset) and (figure := draw(Scene(view, outcomes, results))):
            caption += make_legible(figure)
            save(figure, *paths)
            return caption
        # Snakemake expects the files even if there is nothing to draw.
        notice = Figure((WIDTH, 0.6))
        notice.text(0.5, 0.5, "No finished run has data for this figure.", ha="center", va="center")
        save(notice, *paths)
        return None


def write_figures(results: Results, processes: int = 1) -> None:
    """Save every figure, and the captions of the figures that show something."""
    pictures = outputs.figures_of(results.outline)
    tasks = [partial(_write_figure, results, picture) for picture in pictures]
    drawn = zip(progress(pictures, "Drawing"), in_parallel(tasks, processes), strict=True)
    captions = {picture.name: caption for picture, caption in drawn if caption}
    write_json(results.folder / outputs.CAPTIONS, captions)
