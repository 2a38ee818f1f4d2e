"""Builds and saves each table of a study, with the function that is registered for its kind."""

from pkgutil import resolve_name

from macso.config.view_kinds import TABLES
from macso.report.outputs import tables_of
from macso.report.tables.formats import Sheet, write_sheet
from macso.summary.results import Results
from macso.system.files import slug


def sheets(results: Results) -> dict[str, Sheet]:
    """Return the contents of each table of a study, by the table's name."""
    views = tables_of(results.outline).items()
    return {name: resolve_name(TABLES[view.kind].target)(results, view) for name, view in views}


def write_tables(results: Results) -> None:
    """Save every table as CSV, Markdown and LaTeX."""
    for name, sheet in sheets(results).items():
        write_sheet(sheet, results.folder / "tables" / slug(name))
