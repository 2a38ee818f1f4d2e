"""The rule `tables`, which writes each table as CSV, Markdown and LaTeX."""

from pathlib import Path

from macso.report.tables.kinds import write_tables
from macso.summary.results import Results


def tables(folder: Path) -> None:
    """Write the tables of the study whose aggregated scores are in ``folder``."""
    write_tables(Results(folder))
