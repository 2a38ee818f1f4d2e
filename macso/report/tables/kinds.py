"""The kinds of table."""

from collections.abc import Callable

from macso.config.views import View
from macso.report import outputs
from macso.report.tables import runs, scores
from macso.report.tables.formats import Sheet, write_sheet
from macso.summary.results import Results
from macso.system.files import slug

KINDS: dict[str, Callable[[Results, View], Sheet]] = {
    kind.__name__: kind
    for kind in (
        *(scores.overview, scores.datasets, scores.metrics, scores.classwise, scores.ood),
        *(runs.cost, runs.selection, runs.published),
    )
}


def sheets(results: Results) -> dict[str, Sheet]:
    views = outputs.tables_of(results.outline)
    return {name: KINDS[view.kind](results, view) for name, view in views.items()}


def write_tables(results: Results) -> None:
    for name, sheet in sheets(results).items():
        write_sheet(sheet, results.folder / "tables" / slug(name))
