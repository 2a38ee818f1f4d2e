"""The file that tells each job what to do.

It is written anew whenever the workflow starts. Jobs read it and never the config, so the config's
files may be edited while jobs wait. A large study has megabytes of job specs, so the file has an
index that lets a job read only its own. Each line of the file is JSON:

    line 1:  the `Layout`
    line 2:  the index: for each RULE/NAME, the job's offset in bytes from the start of line 3
    others:  one `JobSpec` each
"""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from macso.system.errors import UserError
from macso.system.files import atomic


@dataclass(frozen=True)
class JobSpec:
    """The arguments of a job's function in `macso.stages`, and what Snakemake needs to run it."""

    arguments: dict[str, Any]  # They differ by rule. The function's signature gives their types.
    inputs: dict[str, list[Path]] = field(default_factory=dict)  # beyond those that the rule names
    resources: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """The folders and files of a study, which the rules declare as their outputs."""

    study: Path
    data: Path
    tables: list[str]  # These paths and the next are relative to the study's folder.
    figures: list[str]
    tensorboard: bool


def save(path: Path, layout: Layout, jobs: dict[str, dict[str, JobSpec]]) -> None:
    """Write the layout and all job specs, which are given by rule and job name."""
    lines, index, offset = [], {}, 0
    for rule, specs in jobs.items():
        for name, spec in specs.items():
            lines.append(to_json(spec) + b"\n")
            index[f"{rule}/{name}"] = offset
            offset += len(lines[-1])
    with atomic(path) as stream:
        stream.writelines([to_json(layout) + b"\n", to_json(index) + b"\n", *lines])


def read_layout(path: Path) -> Layout:
    """Return the layout, without reading any job spec."""
    with path.open("rb") as stream:
        return TypeAdapter(Layout).validate_json(stream.readline())


def read_job(path: Path, rule: str, name: str) -> JobSpec:
    """Return one job's spec, without reading any other. Its arguments are plain JSON values."""
    if not path.exists():
        raise UserError(f"{path} is gone; start the study again")
    with path.open("rb") as stream:
        stream.readline()
        index = json.loads(stream.readline())
        stream.seek(index[f"{rule}/{name}"], os.SEEK_CUR)
        return TypeAdapter(JobSpec).validate_python(json.loads(stream.readline()))
