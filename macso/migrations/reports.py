"""Recognises the reports and predictions of earlier releases, which recorded no files."""

import re
from pathlib import Path
from typing import Any

from macso.system.files import inert, read_json

_REPORT = r"(metrics|comparisons|runs)\.csv|report\.html|findings\.txt|sizes\.json|config\.yaml"
_REPORT_FILE = re.compile(rf"{_REPORT}|(tables|figures)/[^/]+")
_LOGGED = ("plan", "aggregate", "tables", "figures", "report", "tensorboard")
STAMP = ".stamp.json"  # release 0.1.0 listed its report there


def _is_an_outline(value: Any) -> bool:
    return isinstance(value, dict) and {"baseline", "scoring", "entries", "tables"} <= value.keys()


def _mapping(path: Path) -> dict[str, Any]:
    found = read_json(path) if path.is_file() else None
    return found if isinstance(found, dict) else {}


def files_of_report(folder: Path) -> list[str]:
    """Return the files that an earlier release wrote in a study's folder, or in `compare`'s."""
    summary, stamp = _mapping(folder / "summary.json"), _mapping(folder / STAMP)
    listed, names = [], []
    if stamp.keys() == {"token", "sizes"}:
        listed, names = list(stamp["sizes"]), [STAMP]
    if _is_an_outline(summary.get("outline")):
        listed += summary.get("files", [])
        names += (
            ["summary.json", "config.yaml"] if summary["outline"]["config"] else ["summary.json"]
        )
    if _is_an_outline(_mapping(folder / "plan.json")):
        # The scores are written before the summary that lists them.
        names += ["plan.json", "config.yaml", "metrics.csv", "comparisons.csv", "runs.csv"]
    if names:
        names += [f"logs/{rule}/all.log" for rule in _LOGGED]
    if names and (folder / "tensorboard/.snakemake_timestamp").exists():
        curves = folder.glob("tensorboard/*/*/seed-*/events.out.tfevents.*")
        names += [path.relative_to(folder).as_posix() for path in curves]
    names += [name for name in listed if _REPORT_FILE.fullmatch(name)]
    return [name for name in names if (folder / name).is_file()]


def are_predictions(path: Path, class_names: list[str]) -> bool:
    """Return whether a file starts exactly as `macso predict` wrote it for these classes."""
    names = ["prediction", *(str(inert(f"prob_{name}")) for name in class_names)]
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names).encode() + b"\n"
    with path.open("rb") as stream:
        return stream.readline(len(header) + 7).removeprefix(b'"file",') == header
