"""The rule `plan`, which records what the report will cover and removes outdated files."""

import re
from pathlib import Path

from macso.report import folder as report_folder
from macso.summary.outline import Outline
from macso.system import typed_json
from macso.system.ownership import remove_if_empty

# The names that the workflow writes under `trainings/` and `experiments/`. No other is deleted.
HASHED_NAME = re.compile(r"(.*-)?[0-9a-f]{12}")
EXPERIMENT_FILE = re.compile(
    r"(selection|runs|shift-notes|seeds-[\dm]+-[\dm]+)\.json|(scores|(shift-)?resampled|shift)\.csv"
)


def plan(outline: Outline, trainings: list[Path], tidy_up: bool, folder: Path) -> None:
    """Save the report's outline. With ``tidy_up``, also delete the job outputs of other configs."""
    report_folder.withdraw(outline, folder)
    if tidy_up:
        for path in set(folder.glob("trainings/*.json")) - set(trainings):
            if HASHED_NAME.fullmatch(path.stem):
                path.unlink(missing_ok=True)
        for path in set(folder.glob("experiments/*")) - {entry.folder for entry in outline.entries}:
            if HASHED_NAME.fullmatch(path.name) and path.is_dir() and not path.is_symlink():
                for file in path.iterdir():
                    if EXPERIMENT_FILE.fullmatch(file.name):
                        file.unlink(missing_ok=True)
                remove_if_empty(path)
    typed_json.save(folder / "plan.json", outline, indent=1)
