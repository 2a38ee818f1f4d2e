"""The stages after `aggregate`, for the commands that work outside the workflow."""

import os
from pathlib import Path

from macso.report.figures.kinds import write_figures
from macso.report.page import write_page
from macso.report.tables.kinds import write_tables
from macso.summary.results import Results

MOST_PROCESSES = 4  # since this may be a login node


def write_report(folder: Path) -> None:
    results = Results(folder)
    write_tables(results)
    write_figures(results, min(os.cpu_count() or 1, MOST_PROCESSES))
    write_page(results)
