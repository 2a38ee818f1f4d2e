"""Writes a whole report in one call, for `macso report` and `macso compare`.

The workflow writes the tables, the figures and the page in separate jobs. It makes them again when
this module, or any module that it imports, is edited: see version.py.
"""

import os
from pathlib import Path

from macso.report.figures.kinds import write_figures
from macso.report.page import write_page
from macso.report.tables.kinds import write_tables
from macso.summary.results import Results

MAX_PROCESSES = 4  # few, because the machine may be a cluster's shared login node


def write_report(folder: Path) -> None:
    """Write the tables, figures and page from the scores that `aggregate` left in a folder."""
    results = Results(folder)
    write_tables(results)
    write_figures(results, min(os.cpu_count() or 1, MAX_PROCESSES))
    write_page(results)
