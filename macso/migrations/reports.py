"""Recognises the reports and predictions that earlier releases wrote.

macso replaces only files that it has written itself, and today it keeps a list of them. Earlier
releases kept no such list, so their files are recognised by their names and content.
"""

import re
from pathlib import Path
from typing import Any

from macso.system.files import read_json, safe_cell

_REPORT = r"(metrics|comparisons|runs)\.csv|report\.html|findings\.txt|sizes\.json|config\.yaml"
_REPORT_FILE = re.compile(rf"{_REPORT}|(tables|figures)/[^/]+")
_LOGGED_RULES = ("plan", "aggregate", "tables", "figures", "report", "tensorboard")
STAMP = ".stamp.json"  # release 0.1.0 listed its report's files in this file


def _is_an_outline(value: Any) -> bool:
    """Return whether a JSON value is macso's outline of a study or of a comparison."""
    return isinstance(value, dict) and {"baseline", "scoring", "entries", "tables"} <= value.keys()


def _read_dict(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty dict if the file holds anything else."""
    found = read_json(path) if path.is_file() else None
    return found if isinstance(found, dict) else {}


def files_of_report(folder: Path) -> list[str]:
    """Return the files that an earlier release wrote in a study's folder, or in `compare`'s."""
    summary, stamp = _read_dict(folder / "summary.json"), _read_dict(folder / STAMP)
    listed, names = [], []
    if stamp.keys() == {"token", "sizes"}:
        listed, names = list(stamp["sizes"]), [STAMP]
    if _is_an_outline(summary.get("outline")):
        listed += summary.get("files", [])
        names.append("summary.json")
        if summary["outline"]["config"]:
            names.append("config.yaml")
    if _is_an_outline(_read_dict(folder / "plan.json")):
        # A study that was interrupted may have these files, but no summary that lists them.
        names += ["plan.json", "config.yaml", "metrics.csv", "comparisons.csv", "runs.csv"]
    if names:
        names += [f"logs/{rule}/all.log" for rule in _LOGGED_RULES]
    if names and (folder / "tensorboard/.snakemake_timestamp").exists():
        curves = folder.glob("tensorboard/*/*/seed-*/events.out.tfevents.*")
        names += [path.relative_to(folder).as_posix() for path in curves]
    # A list could name any file, so only names that a report can have are believed.
    names += [name for name in listed if _REPORT_FILE.fullmatch(name)]
    return [name for name in names if (folder / name).is_file()]


def are_predictions(path: Path, class_names: list[str]) -> bool:
    """Return whether a file starts exactly as `macso predict` wrote it for these classes."""
    names = ["prediction", *(str(safe_cell(f"prob_{name}")) for name in class_names)]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names).encode() + b"\n"
    with path.open("rb") as stream:
        # Predictions for a folder of images have a first column of file names.
        return stream.readline(len(header) + len(b'"file",')).removeprefix(b'"file",') == header
