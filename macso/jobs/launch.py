"""One start of the workflow.

The workflow engine never sees a run's files, so it cannot delete or misjudge them. It sees
only the jobs that are left, each of which leaves an empty receipt in this launch's own folder.
"""

import sys
import time
import uuid
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from macso.config.layers import Layer
from macso.config.merge import Config
from macso.errors import UserError
from macso.files import read_json, write_json
from macso.jobs import gpus
from macso.report import stamp
from macso.study import status
from macso.study.agenda import Agenda
from macso.study.plan import Plan

LAUNCHES = Path(".snakemake/macso")
SNAPSHOT = "launch.json"
TARGET = "MACSO_TARGET"  # the variable by which `macso run` names a study or a file


def replan(snapshot: Path) -> Plan:
    """The plan of the config as it was at the launch, and of the code as it is now."""
    if (saved := read_json(snapshot)) is None:
        raise UserError(f"{snapshot} is gone; start the study again")
    return Plan(Config([Layer(**layer) for layer in saved["layers"]]), saved["digests"])


class Launch:
    def __init__(self, layers: list[Layer]) -> None:
        self.plan = Plan(Config(layers))
        self.agenda = Agenda(self.plan)
        self.agenda.require_sources()
        self.folder = LAUNCHES / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self.page = self.plan.folder / "report.html"
        self.outdated = self.agenda.pending or not stamp.is_current(self.plan)

    def receipt(self, stage: str, name: str) -> str:
        return str(self.folder / stage / f"{name}.done")

    def inputs(self, stage: str, name: str) -> list[str]:
        return [self.receipt(*key) for key in self.agenda.jobs[stage][name].after]

    def last_receipts(self) -> list[str]:
        jobs = self.agenda.jobs
        return [
            self.receipt(stage, name) for stage in ("evaluate", "shift") for name in jobs[stage]
        ]

    def announce(self) -> None:
        print(status.headline(self.agenda), file=sys.stderr)
        warnings = [part.without_gpu for part in self.plan.parts.values() if part.without_gpu]
        if warnings and self.agenda.trainings and not gpus.visible():
            print(f"This machine has no GPU. {warnings[-1]}", file=sys.stderr)

    def save(self) -> Path:
        """Jobs read this copy, so the config's files may be edited while they wait."""
        snapshot = {
            "layers": [asdict(layer) for layer in self.plan.config.layers],
            "digests": self.plan.sources.known,
            "resources": {
                f"{stage}/{name}": job.resources.model_dump()
                for stage, jobs in self.agenda.jobs.items()
                for name, job in jobs.items()
            },
        }
        write_json(self.folder / SNAPSHOT, snapshot)
        return self.folder / SNAPSHOT

    def start(self) -> None:
        self.save()
        if self.outdated:  # if the study fails, no table of another config is left to mislead
            stamp.withdraw(self.plan.folder)

    def print_report_path(self) -> None:
        if not self.outdated or Path(self.receipt("report", "all")).exists():
            print(f"Report: {self.page.absolute()}")


@cache
def saved_resources(launch: str) -> dict[str, Any]:
    """For a job on a cluster node, where nothing is planned."""
    return dict(read_json(LAUNCHES / launch / SNAPSHOT)["resources"])
