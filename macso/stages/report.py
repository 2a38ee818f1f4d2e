"""The rule `report`, which writes the page and the findings, and the command `macso report`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from macso.report import folder as report_folder
from macso.report.page import write_page
from macso.report.version import report_code
from macso.stages.aggregate import aggregate
from macso.study import scores
from macso.study.outline import outline_of
from macso.study.progress import Progress
from macso.study.status import preparation_failure
from macso.summary.results import Results
from macso.system import progress_bars


def report(folder: Path) -> None:
    """Write the page and the findings of the study whose tables and figures are in ``folder``."""
    write_page(Results(folder))


def report_so_far(progress: Progress) -> None:
    """Score and report the runs that have finished, in this process and without Snakemake.

    The experiments' score files go to a temporary folder. They may lack runs, and in the study's
    folder the workflow would take them for complete.
    """
    from macso.report.build import write_report  # It loads matplotlib, which the rule does not use.

    study, outline = progress.plan, outline_of(progress.plan, report_code())
    for note in report_folder.check(outline, study.folder):
        print(f"Note: {note}", file=sys.stderr)
    experiments = {experiment.key: experiment for experiment in study.experiments}
    with tempfile.TemporaryDirectory() as scratch:
        entries = []
        for entry in progress_bars.progress(outline.entries, "Scoring"):
            selection, experiment = progress.selections[entry.key], experiments[entry.key]
            folder = Path(scratch, entry.folder.name)
            scores.write_scores(selection, experiment, study.scoring, folder)
            scores.write_shifted(selection, experiment, study.scoring, folder)
            failure = preparation_failure(experiment.source, study.folder)
            entries.append(replace(entry, folder=folder, failure=failure))
        report_folder.withdraw(outline, study.folder)
        aggregate(replace(outline, entries=entries), study.folder, progress.is_unfinished)
    write_report(study.folder)
