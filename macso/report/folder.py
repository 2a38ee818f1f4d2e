"""Guards the folder of a report: what may be written there, and what is deleted."""

from functools import partial
from pathlib import Path

from macso.migrations.reports import files_of_report
from macso.report.outputs import all_files, curve_files
from macso.summary.outline import Outline
from macso.system.ownership import Outputs, remove_if_empty

CONFIG = "config.yaml"
_LOGGED = ("plan", "aggregate", "tables", "figures", "report", "tensorboard")
# The workflow's other files have a hash in their names, so no user's file has one of those.
OF_A_STUDY = ("plan.json", CONFIG, *(f"logs/{rule}/all.log" for rule in _LOGGED))


def _outputs(folder: Path) -> Outputs:
    return Outputs.recorded(folder, "report", partial(files_of_report, folder))


def _files(outline: Outline) -> list[str]:
    names = [*all_files(outline), "summary.json", *curve_files(outline)]
    return [*names, *OF_A_STUDY] if outline.config else names


def check(outline: Outline, folder: Path) -> list[str]:
    """Refuse a folder in which the report would replace a user's file. Return notes to print."""
    remedy = "Set `results_dir`, or rename the study." if outline.config else "Name another --out."
    outputs = _outputs(folder)
    outputs.refuse_foreign(_files(outline), remedy)
    return outputs.keep_edits()


def withdraw(outline: Outline, folder: Path) -> None:
    """Delete the last report, so that a failure leaves none to mislead, and claim the next."""
    outputs = _outputs(folder)
    outputs.claim(_files(outline))  # first, since an old report is recognised by its summary
    outputs.remove(old := [name for name in outputs.written if name not in OF_A_STUDY])
    for name in (name for name in old if name.startswith("tensorboard/")):
        for parent in Path(name).parents[:-1]:
            remove_if_empty(folder / parent)
    _outputs(folder).claim(_files(outline))


def seal(outline: Outline, folder: Path) -> None:
    """Record the finished report's checksums, by which a later edit is noticed."""
    of_a_study = [CONFIG, "plan.json"] if outline.config else []
    _outputs(folder).seal([*all_files(outline), "summary.json", *of_a_study])
