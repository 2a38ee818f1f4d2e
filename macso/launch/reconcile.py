"""Makes the files that Snakemake looks at agree with the stored runs, before it picks its jobs.

A run's own files are not outputs of any rule, since Snakemake deletes the outputs of forced and
failed jobs. Snakemake sees only the small summary that each training job writes. Runs may have been
added, deleted or damaged since then, so the summaries are corrected at every start.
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
    """Return the files that hold an experiment's scores."""
    return [*entry.summary_files, *entry.score_files, *entry.resample_files]


def _derived(entry: Entry) -> list[Path]:
    """Return all the files that are made from an experiment's search."""
    return [entry.folder / SELECTION, *_scored(entry)]


def _delete(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _correct_summaries(listing: Listing, outline: Outline) -> None:
    """Make each summary exist, and be correct, exactly if all of its runs have finished.

    The files that were made from a wrong summary are deleted. That comes first, so that an
    interrupted start cannot leave them beside a corrected summary.
    """
    run_results, corrections = listing.progress.run_results, {}
    for entry in outline.entries:
        searches, winners = listing.searches[entry.key], listing.winners[entry.key]
        for path, runs in (searches | winners).items():
            correct = None
            if runs is not None and not listing.progress.waiting(runs):
                folders = (str(part.folder) for run in runs for part in (run.trained, run))
                correct = {folder: run_results[folder] for folder in folders}
            if correct is None or read_json(path) != correct:
                corrections[path] = correct
                _delete(*(_derived(entry) if path in searches else _scored(entry)))
    for path, correct in corrections.items():
        if correct is None:
            _delete(path)
        else:
            write_json(path, correct)


def reconcile(listing: Listing, outline: Outline) -> bool:
    """Correct or delete stale and damaged files, and return whether the report is up to date.

    The report's own files are not changed.
    """
    _correct_summaries(listing, outline)
    for source in listing.progress.sources:
        if not source.is_prepared:
            _delete(source.folder / INDEX)
    if read_json(plan := listing.plan.folder / "plan.json") is None:
        _delete(plan)
    summary = read_json(listing.plan.folder / "summary.json") or {}
    written = summary.get("sizes", {}) | (read_json(listing.plan.folder / outputs.SIZES) or {})
    sizes = {Path(name): size for name, size in written.items()}
    damaged = {path for path in sizes if not path.exists() or path.stat().st_size != sizes[path]}
    derived = [path for entry in outline.entries for path in _derived(entry)]
    for path in derived:
        if path in damaged or (path.suffix == ".json" and read_json(path) is None):
            _delete(path)
    return (
        summary.get("outline") == to_jsonable_python(outline)
        and not damaged
        and all(path.exists() for path in derived)
    )
