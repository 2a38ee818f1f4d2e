"""One start of the workflow: from the config to the handout that the rules are made from."""

import atexit
import os
import sys
import uuid
from pathlib import Path

from pydantic_core import to_jsonable_python

from macso.config.layers import Layer
from macso.config.merge import Config
from macso.launch import gpus, reconcile, watch
from macso.launch.job_specs import Handout, Job
from macso.launch.listing import Listing
from macso.report import folder as report_folder
from macso.report import outputs
from macso.report.version import report_code
from macso.study import status
from macso.study.outline import outline_of
from macso.study.plan import Plan
from macso.study.progress import Progress
from macso.system import typed_json
from macso.system.files import read_json


class Launch:
    def __init__(self, layers: list[Layer]) -> None:
        self.plan = Plan(Config(layers))
        self.progress = Progress(self.plan)
        self.progress.require_sources()
        self.listing, self.outline = Listing(self.progress), outline_of(self.plan, report_code())
        self.notes = report_folder.check(self.outline, self.plan.folder)
        self.outdated = not reconcile.reconcile(self.listing, self.outline)
        self.path = Path(".snakemake/macso", f"{uuid.uuid4().hex[:12]}.json")  # of the handout

    @property
    def needs_torch(self) -> bool:
        return bool(self.progress.left) or any(self.progress.unscored.values())

    def _report_jobs(self) -> dict[str, Job]:
        folder = {"folder": self.plan.folder}
        trainings = [job.arguments["output"] for job in self.listing.jobs["train"].values()]
        entries = self.outline.entries
        alone = not any(self.path.parent.glob("*.json"))  # another start may need its files yet
        return {
            # Snakemake does not remake a missing file while all that came of it exists. The
            # handout is always new, so with it as an input the report and all it lacks are made.
            "plan": Job(
                "report:plan",
                folder | {"outline": self.outline, "trainings": trainings, "tidy_up": alone},
                {"handout": [self.path] if self.outdated else []},
            ),
            "aggregate": Job(
                "report:aggregate",
                folder | {"outline": self.outline},
                {
                    "scores": [path for entry in entries for path in entry.score_files],
                    "resampled": [path for entry in entries for path in entry.resample_files],
                    "summaries": [path for entry in entries for path in entry.summary_files],
                },
            ),
            "tables": Job("report:tables", folder),
            "figures": Job("report:figures", folder),
            "tensorboard": Job("report:curves", folder),
            "report": Job("report:page", folder),
        }

    def hand_out(self) -> Handout:
        handout = Handout(
            study=self.plan.folder,
            data=self.plan.top.data_dir,
            tables=outputs.table_files(self.outline),
            figures=outputs.figure_files(self.outline),
            tensorboard=self.plan.top.tensorboard,
            jobs=self.listing.jobs
            | {rule: {"all": job} for rule, job in self._report_jobs().items()},
        )
        typed_json.save(self.path, handout)
        return handout

    def _opening(self) -> list[str]:
        lines = [status.headline(self.progress), *(f"{watch.NOTE}{note}" for note in self.notes)]
        if (warning := status.without_gpu(self.progress)) and not gpus.visible():
            lines.append(f"This machine has no GPU. {warning}")
        return lines

    def begin(self) -> Handout:
        """As the Snakefile is read. Snakemake runs no `onstart` of a module."""
        handout, opening = self.hand_out(), self._opening()
        print(*opening, sep="\n", file=sys.stderr)  # stdout may be for --dag
        if path := os.environ.pop(watch.VARIABLE, None):
            since = self.path.stat().st_mtime
            typed_json.save(Path(path), watch.of(self.progress, opening, since))
        atexit.register(
            self._end, self.path.absolute(), self.plan.folder.absolute() / "report.html"
        )
        return handout

    def _end(self, handout: Path, page: Path) -> None:
        """Jobs that outlive a killed Snakemake keep their handout, since this is not called."""
        summary = read_json(page.with_name("summary.json")) or {}
        since = handout.stat().st_mtime if self.outdated and handout.exists() else 0
        ours = summary.get("outline") == to_jsonable_python(self.outline)
        if ours and page.exists() and page.stat().st_mtime >= since:
            print(f"Report: {page}", file=sys.stderr)
        handout.unlink(missing_ok=True)
