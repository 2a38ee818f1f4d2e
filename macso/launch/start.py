"""One start of the workflow: from the config to the job specs that the rules are made from."""

import atexit
import os
import sys
import uuid
from pathlib import Path

from pydantic_core import to_jsonable_python

from macso.config.layers import Layer
from macso.config.merge import Config
from macso.launch import gpus, job_specs, messages
from macso.launch.job_specs import JobSpec, Layout
from macso.launch.listing import Listing
from macso.launch.messages import Overview, PendingRun
from macso.launch.reconcile import reconcile
from macso.launch.snakemake_internals import add_log_handler
from macso.report import folder as report_folder
from macso.report import outputs
from macso.report.version import report_code
from macso.study import status
from macso.study.cost import rough_seconds
from macso.study.outline import outline_of
from macso.study.plan import Plan
from macso.study.progress import Progress
from macso.study.selection import SELECTION
from macso.system import typed_json
from macso.system.files import read_json


class Launch:
    """Plans a study, lists its jobs, and deletes the stale files that would mislead Snakemake."""

    def __init__(self, layers: list[Layer]) -> None:
        self.plan = Plan(Config(layers))
        self.progress = Progress(self.plan)
        self.progress.require_sources()
        self.listing, self.outline = Listing(self.progress), outline_of(self.plan, report_code())
        self.notes = report_folder.check(self.outline, self.plan.folder)
        self.outdated = not reconcile(self.listing, self.outline)  # whether the report is
        self.specs_file = Path(".snakemake/macso", f"{uuid.uuid4().hex[:12]}.jsonl")
        self.jobs = self.listing.jobs | self._report_jobs()  # by rule and name

    @property
    def needs_torch(self) -> bool:
        """Whether any job will run a network."""
        return self.progress.is_unfinished

    def _report_jobs(self) -> dict[str, dict[str, JobSpec]]:
        """Return the jobs that make the report. Each of their rules has one job, named "all"."""
        folder, entries = {"folder": self.plan.folder}, self.outline.entries
        trainings = [job.arguments["output"] for job in self.listing.jobs["train"].values()]
        # Another start that is still running may need the files that `plan` would delete.
        is_alone = not any(self.specs_file.parent.glob("*.jsonl"))
        plan = JobSpec(
            folder | {"outline": self.outline, "trainings": trainings, "tidy_up": is_alone},
            # Snakemake does not remake a missing file while everything made from it exists. The
            # specs file is always new, so as an input it forces the report and all that it lacks.
            {"job_specs": [self.specs_file] if self.outdated else []},
        )
        inputs = {
            "scores": [path for entry in entries for path in entry.score_files],
            "resampled": [path for entry in entries for path in entry.resample_files],
            "summaries": [path for entry in entries for path in entry.summary_files],
        }
        aggregate = JobSpec(folder | {"outline": self.outline, "check_plan": True}, inputs)
        jobs = dict.fromkeys(("tables", "figures", "tensorboard", "report"), JobSpec(folder))
        jobs |= {"plan": plan, "aggregate": aggregate}
        return {rule: {"all": job} for rule, job in jobs.items()}

    def save_job_specs(self) -> None:
        """Write the file from which the rules and the jobs learn what to do."""
        tables, figures = outputs.table_files(self.outline), outputs.figure_files(self.outline)
        top = self.plan.top
        layout = Layout(self.plan.folder, top.data_dir, tables, figures, top.tensorboard)
        job_specs.save(self.specs_file, layout, self.jobs)

    def begin(self) -> None:
        """Save the job specs, and tell the user and `macso run` what is left to do.

        This is called while the Snakefile is read, since Snakemake runs no `onstart` of a module.
        """
        self.save_job_specs()
        opening = [status.headline(self.progress), *(messages.NOTE + note for note in self.notes)]
        if (warning := status.without_gpu(self.progress)) and not gpus.visible():
            opening.append(f"This machine has no GPU. {warning}")
        print(*opening, sep="\n", file=sys.stderr)  # stdout may be needed for --dag
        if folder := os.environ.pop(messages.VARIABLE, None):
            since = self.specs_file.stat().st_mtime
            overview = Overview(opening, since, Path.cwd(), self.plan.folder, self._pending_runs())
            typed_json.save(Path(folder, messages.OVERVIEW), overview)
            add_log_handler(messages.EventWriter(Path(folder, messages.EVENTS)))
        page = self.plan.folder / "report.html"
        atexit.register(self._end, self.specs_file.absolute(), page.absolute())

    def _pending_runs(self) -> list[PendingRun]:
        """Return each unfinished run once, even if several experiments need it."""
        runs = {}
        for experiment in self.plan.experiments:
            selection = self.plan.folder_of(experiment) / SELECTION
            decided = self.progress.selections[experiment.key].search.complete
            for run in self.progress.left_of(experiment):
                folder = run.folder if decided or run.place not in experiment.later else None
                work = rough_seconds(run.spec, experiment.source)
                pending = PendingRun(
                    folder, selection, run.place, run.spec.recipe.total_epochs, work
                )
                runs[folder or (selection, run.place)] = pending
        return list(runs.values())

    def _end(self, specs_file: Path, page: Path) -> None:
        """Print the report's path if the report is current, and delete the job specs.

        A Snakemake that is killed does not get here, so jobs that outlive it keep their specs.
        """
        summary = read_json(page.with_name("summary.json")) or {}
        since = specs_file.stat().st_mtime if self.outdated and specs_file.exists() else 0
        is_of_this_config = summary.get("outline") == to_jsonable_python(self.outline)
        if is_of_this_config and page.exists() and page.stat().st_mtime >= since:
            print(f"Report: {page}", file=sys.stderr)
        specs_file.unlink(missing_ok=True)
