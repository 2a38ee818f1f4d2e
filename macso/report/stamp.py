"""Whether the report in a study's folder is that of its config, its runs and this code."""

import shutil
from pathlib import Path

from macso.files import digest, file_digest, read_json, whole, write_json
from macso.runs import store
from macso.runs.identity import syntax_of
from macso.study.plan import Plan
from macso.study.selection import choose

STAMP = ".stamp.json"


def token(plan: Plan) -> str:
    cells = []
    for cell in plan.cells:
        runs = cell.search_runs + choose(cell).runs
        ended = [(store.finished(run.folder) or {}).get("ended") for run in runs]
        cells.append([cell.key, ended, [shift.source.name for shift in cell.shifts]])
    texts = sorted(p for p in Path(__file__).parent.iterdir() if p.suffix in (".html", ".csv"))
    code = syntax_of("macso.report.build", "macso.training.shift"), list(map(file_digest, texts))
    return digest(repr(plan.resolved()), cells, code)


def is_current(plan: Plan) -> bool:
    stamp = read_json(plan.folder / STAMP)
    return bool(stamp and stamp["token"] == token(plan) and whole(plan.folder, stamp["sizes"]))


def withdraw(folder: Path) -> None:
    """Delete the last report's files, and no others."""
    for name in (read_json(folder / STAMP) or {}).get("sizes", ()):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    (folder / STAMP).unlink(missing_ok=True)


def publish(draft: Path, folder: Path, of: str) -> None:
    """Put the files of ``draft`` in place of the last report. ``of`` is their `token`."""
    files = [path.relative_to(draft) for path in draft.rglob("*") if path.is_file()]
    withdraw(folder)
    sizes = {name.as_posix(): (draft / name).stat().st_size for name in files}
    write_json(folder / STAMP, {"token": of, "sizes": sizes})
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.move(draft / name, folder / name)
