"""Guards a report's folder, so that macso replaces and deletes only files that it wrote itself.

`check` runs before anything is written, `withdraw` before a new report is begun, and `seal` once
the report is finished. A report of a study has a config. A report of `macso compare` has none.
"""

from functools import partial
from pathlib import Path

from macso.migrations.reports import files_of_report
from macso.report.outputs import all_files, curve_files
from macso.summary.outline import Outline
from macso.system.files import write_text
from macso.system.ownership import Outputs, remove_if_empty

CONFIG = "config.yaml"
_RULES = ("plan", "aggregate", "tables", "figures", "report", "tensorboard")
# The workflow's other files have a hash in their names, so they cannot collide with a user's file.
_WORKFLOW_FILES = ("plan.json", CONFIG, *(f"logs/{rule}/all.log" for rule in _RULES))


def _outputs(folder: Path) -> Outputs:
    """Return the record of the files that macso has written in a report's folder."""
    return Outputs.recorded(folder, "report", partial(files_of_report, folder))


def _files_to_write(outline: Outline) -> list[str]:
    names = [*all_files(outline), "summary.json", *curve_files(outline)]
    return [*names, *_WORKFLOW_FILES] if outline.config else names


def check(outline: Outline, folder: Path) -> list[str]:
    """Refuse a folder in which the report would replace a user's file.

    Files of the last report that the user has edited are kept. Return notes that say where.
    """
    remedy = "Set `results_dir`, or rename the study." if outline.config else "Name another --out."
    outputs = _outputs(folder)
    outputs.refuse_foreign(_files_to_write(outline), remedy)
    return outputs.keep_edits()


def withdraw(outline: Outline, folder: Path) -> None:
    """Delete the last report, and record the files of the next report as macso's own.

    If the next report then fails, no outdated report is left to mislead a reader. A study's
    config is replaced by the config that the next report will have.
    """
    outputs = _outputs(folder)
    # Claim before deleting, because a report of an earlier release is recognised by its summary.
    outputs.claim(_files_to_write(outline))
    old_files = [name for name in outputs.written if name not in _WORKFLOW_FILES]
    outputs.remove(old_files)
    for name in (name for name in old_files if name.startswith("tensorboard/")):
        for parent in Path(name).parents[:-1]:
            remove_if_empty(folder / parent)
    _outputs(folder).claim(_files_to_write(outline))
    if outline.config:
        write_text(folder / CONFIG, outline.config)


def seal(outline: Outline, folder: Path) -> None:
    """Record the checksums of the finished report's files, so that a later edit is noticed."""
    workflow_files = [CONFIG, "plan.json"] if outline.config else []
    _outputs(folder).seal([*all_files(outline), "summary.json", *workflow_files])
