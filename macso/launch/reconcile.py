"""Makes the files that Snakemake judges by agree with the stored runs.

Snakemake never sees a run's own files, since it deletes the outputs of forced and failed jobs. It
sees each training job's small summary of its runs, which may have changed behind its back.
"""

from pathlib import Path

from pydantic_core import to_jsonable_python

from macso.data.prepared import INDEX
from macso.launch.listing import Listing
from macso.report import outputs
from macso.study.selection import SELECTION
from macso.summary.outline import Entry, Outline
from macso.system.files import read_json, write_json


def _scored(entry: Entry) -> list[Path]:
    return [*entry.summary_files, *entry.score_files, *entry.resample_files]


def _derived(entry: Entry) -> list[Path]:
    return [entry.folder / SELECTION, *_scored(entry)]


def _delete(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _correct_summaries(listing: Listing, outline: Outline) -> None:
    """A summary exists exactly if its runs have finished. What came of a wrong one is deleted."""
    run_results, corrections = listing.progress.run_results, {}
    for entry in outline.entries:
        searches, winners = listing.searches[entry.key], listing.winners[entry.key]
        for path, runs in (searches | winners).items():
            true = None
            if runs is not None and not listing.progress.waiting(runs):
                true = {str(run.folder): run_results[str(run.folder)] for run in runs}
            if true is None or read_json(path) != true:
                corrections[path] = true
                _delete(*(_derived(entry) if path in searches else _scored(entry)))
    for path, true in corrections.items():
        if true is None:
            _delete(path)
        else:
            write_json(path, true)


def reconcile(listing: Listing, outline: Outline) -> bool:
    """Returns whether the report is up to date. No file of the report is touched here."""
    _correct_summaries(listing, outline)
    for source in listing.progress.sources:
        if not source.is_prepared:
            _delete(source.folder / INDEX)
    if read_json(plan := listing.plan.folder / "plan.json") is None:
        _delete(plan)
    summary = read_json(listing.plan.folder / "summary.json") or {}
    written = summary.get("sizes", {}) | (read_json(listing.plan.folder / outputs.SIZES) or {})
    sizes = {Path(name): size for name, size in written.items()}
    cut = {path for path in sizes if not path.exists() or path.stat().st_size != sizes[path]}
    derived = [path for entry in outline.entries for path in _derived(entry)]
    for path in derived:
        if path in cut or (path.suffix == ".json" and read_json(path) is None):
            _delete(path)
    return (
        summary.get("outline") == to_jsonable_python(outline)
        and not cut
        and all(path.exists() for path in derived)
    )
