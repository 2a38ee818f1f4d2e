"""The jobs that make a study's report. Each loads pandas or matplotlib only if it needs them."""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from macso.report import folder as report_folder
from macso.report.version import report_code
from macso.study import scores
from macso.study.outline import outline_of
from macso.study.progress import Progress
from macso.study.status import preparation_failure
from macso.summary.outline import Outline
from macso.system import progress_bars, typed_json
from macso.system.errors import UserError
from macso.system.files import write_text
from macso.system.ownership import remove_if_empty

# What the workflow writes under `trainings/` and `experiments/`.
HASHED = re.compile(r"(.*-)?[0-9a-f]{12}")
OF_AN_EXPERIMENT = re.compile(
    r"(selection|runs|shift-notes|seeds-[\dm]+-[\dm]+)\.json|(scores|(shift-)?resampled|shift)\.csv"
)


def plan(outline: Outline, trainings: list[Path], tidy_up: bool, folder: Path) -> None:
    """Say what the report will be of, and remove what belongs to another config."""
    _replace_config(outline, folder)
    if tidy_up:
        for path in set(folder.glob("trainings/*.json")) - set(trainings):
            if HASHED.fullmatch(path.stem):
                path.unlink(missing_ok=True)
        for path in set(folder.glob("experiments/*")) - {e.folder for e in outline.entries}:
            if HASHED.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
                for file in (
                    file for file in path.iterdir() if OF_AN_EXPERIMENT.fullmatch(file.name)
                ):
                    file.unlink(missing_ok=True)
                remove_if_empty(path)
    typed_json.save(folder / "plan.json", outline, indent=1)


def _replace_config(outline: Outline, folder: Path) -> None:
    report_folder.withdraw(outline, folder)
    write_text(folder / report_folder.CONFIG, outline.config)


def aggregate(outline: Outline, folder: Path) -> None:
    from macso.stages.aggregate import aggregate

    if typed_json.load(folder / "plan.json", Outline) != outline:
        raise UserError(
            "this study was started again with another config, and the report is that one's. The "
            "runs are kept: start this config again for its report."
        )
    aggregate(outline, folder)


def tables(folder: Path) -> None:
    from macso.report.tables.kinds import write_tables
    from macso.summary.results import Results

    write_tables(Results(folder))


def figures(folder: Path) -> None:
    from macso.report.figures.kinds import write_figures
    from macso.summary.results import Results

    write_figures(Results(folder))


def curves(folder: Path) -> None:
    from macso.report.curves import write_curves
    from macso.summary.results import Results

    write_curves(Results(folder))


def page(folder: Path) -> None:
    from macso.report.page import write_page
    from macso.summary.results import Results

    write_page(Results(folder))


def report_so_far(progress: Progress) -> None:
    """All the stages after training, in this process, on the runs that have finished.

    The experiments' files go to a scratch folder, where the workflow cannot take them for whole.
    """
    from macso.report.build import write_report
    from macso.stages.aggregate import aggregate

    study, outline = progress.plan, outline_of(progress.plan, report_code())
    for note in report_folder.check(outline, study.folder):
        print(f"Note: {note}", file=sys.stderr)
    experiments = {experiment.key: experiment for experiment in study.experiments}
    with tempfile.TemporaryDirectory() as scratch:
        entries = [
            replace(
                entry,
                folder=Path(scratch, entry.folder.name),
                failure=preparation_failure(experiments[entry.key].source, study.folder),
            )
            for entry in outline.entries
        ]
        for entry in progress_bars.progress(entries, "Scoring"):
            selection, experiment = progress.selections[entry.key], experiments[entry.key]
            source, shifts = experiment.source, experiment.shifts
            scores.write_scores(selection, entry.seeds, source, study.scoring, entry.folder)
            scores.write_shifted(selection, shifts, entry.averaged, study.scoring, entry.folder)
        _replace_config(outline, study.folder)
        unfinished = bool(progress.left) or any(progress.unscored.values())
        aggregate(replace(outline, entries=entries), study.folder, unfinished)
    write_report(study.folder)
