"""All that the rules and their jobs are told, fixed when the workflow starts.

Jobs read this and never the config, so its files may be edited while they wait.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    function: str  # module:name, in macso.stages
    arguments: dict[str, Any]
    inputs: dict[str, list[Path]] = field(default_factory=dict)  # that its rule cannot name itself
    resources: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Handout:
    study: Path
    data: Path
    tables: list[str]  # within the study's folder
    figures: list[str]
    tensorboard: bool
    jobs: dict[str, dict[str, Job]]  # by rule and name
