"""The rule `figures`, which draws each figure as PNG and PDF."""

from pathlib import Path

from macso.report.figures.kinds import write_figures
from macso.summary.results import Results


def figures(folder: Path) -> None:
    """Write the figures of the study whose aggregated scores are in ``folder``."""
    write_figures(Results(folder))
