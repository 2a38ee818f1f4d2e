"""What Snakemake's process tells `macso run`, through files in a temporary folder.

It writes an overview of the study once, and then a line for each of Snakemake's log events that
matters. `macso run` reads both in `terminal/display.py`.
"""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

VARIABLE = "MACSO_MESSAGES"  # names the folder; it is not set under plain `snakemake`
OVERVIEW, EVENTS = "overview.json", "events.jsonl"
NOTE = "Note: "  # `macso run` shows the lines of Snakemake's stderr that macso starts with this
STARTS = (LogEvent.WORKFLOW_STARTED, LogEvent.RUN_INFO, LogEvent.JOB_STARTED)


@dataclass(frozen=True)
class PendingRun:
    """A run that had not finished when the workflow started."""

    folder: Path | None  # None if it depends on a search that has not ended
    selection: Path  # the file that will name the folder in that case
    place: tuple[int, int]  # its seed and ensemble member
    epochs: int
    work: float  # a rough guess of its seconds


@dataclass(frozen=True)
class Overview:
    """All that `macso run` needs in order to follow a study's progress in the runs' folders."""

    opening: list[str]  # the lines to print first
    since: float  # when the workflow started, by the file system's clock
    directory: Path  # The other paths are relative to this.
    study: Path
    runs: list[PendingRun]


class EventWriter(logging.Handler):
    """Appends Snakemake's events to a file, each with the log files of the jobs that failed."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "event", None)
        if event in (*STARTS, LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR):
            # The error of a group lists its jobs. The error of a job has the same fields itself.
            jobs = getattr(record, "job_error_info", [vars(record)])
            logs = [job["log"][0] for job in jobs if job.get("log")]
            with suppress(OSError), self.path.open("a") as stream:  # `macso run` may be gone
                print(json.dumps([event, logs]), file=stream)
