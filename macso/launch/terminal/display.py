"""Prints what `macso run` shows in place of Snakemake's output: progress, errors and findings.

It learns what Snakemake does from log events (see `macso.launch.messages`). In Snakemake's captured
output it looks only for lines that macso itself has printed there.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from snakemake_interface_logger_plugins.common import LogEvent

from macso.launch.messages import EVENTS, NOTE, OVERVIEW, Overview
from macso.launch.terminal.progress_line import ProgressLine
from macso.system.errors import last_error, text_of

# Outside a terminal, progress is printed at this interval, or at a tenth of the time so far.
SECONDS_BETWEEN_LINES = 20
MOST_ERRORS, LAST_LINES = 10, 15


class Display:
    """Follows one workflow through the files that its process writes in ``folder``."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.stdout, self.stderr = folder, folder / "stdout", folder / "stderr"
        (folder / EVENTS).touch()
        self.overview: Overview | None = None
        self.progress: ProgressLine | None = None  # set once a job starts, so never in a dry run
        self.on_terminal = sys.stdout.isatty()
        self.began = self.last_line = time.monotonic()
        self.bytes_read: dict[Path, int] = {}
        self.events: set[str] = set()  # the kinds of event that Snakemake has logged
        self.causes: list[str] = []

    def update(self) -> None:
        """Print whatever has happened since the last call."""
        if self.overview is None:
            if not (self.folder / OVERVIEW).exists():
                return
            from macso.system import typed_json  # Loading pydantic earlier would delay Snakemake.

            self.overview = typed_json.load(self.folder / OVERVIEW, Overview)
        failed_logs = []
        for event, logs in map(json.loads, self._new_lines(self.folder / EVENTS)):
            self.events.add(event)
            failed_logs += logs
        if self.progress is None and LogEvent.JOB_STARTED in self.events:
            print(*self.overview.opening, sep="\n", flush=True)
            self.progress = ProgressLine(self.overview)
        if self.progress:
            for line in self._new_lines(self.stderr):
                if line.startswith(NOTE) and line not in self.overview.opening:
                    self._clear()
                    print(line, flush=True)
            for log in failed_logs:
                self._print_error(self.overview.directory / log)
            self._print_progress(self.progress.text())

    def _new_lines(self, path: Path) -> list[str]:
        """Return the complete lines that a growing file has gained since the last call."""
        with path.open("rb") as stream:
            stream.seek(self.bytes_read.get(path, 0))
            lines = [line for line in stream if line.endswith(b"\n")]
        self.bytes_read[path] = self.bytes_read.get(path, 0) + sum(map(len, lines))
        return [line.decode(errors="replace").removesuffix("\n") for line in lines]

    def _print_progress(self, line: str) -> None:
        now = time.monotonic()
        if self.on_terminal:
            self._clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", flush=True)
        elif now - self.last_line > max(SECONDS_BETWEEN_LINES, (now - self.began) / 10):
            self.last_line = now
            print(line, flush=True)

    def _clear(self) -> None:
        """Erase the progress line from the terminal."""
        if self.on_terminal:
            print("\r\033[K", end="", flush=True)

    def _print_error(self, log: Path) -> None:
        """Print the cause that a failed job's log ends with, unless another job had the same."""
        cause = last_error(log) or "a job was killed, or ended without saying why."
        if cause not in self.causes and len(self.causes) < MOST_ERRORS:
            self.causes.append(cause)
            self._clear()
            print(f"Error: {cause}\n  Log: {log}", file=sys.stderr, flush=True)

    def close(self, status: int, stopped: bool) -> None:
        """Print how the workflow ended, given its exit status and whether a signal stopped it."""
        if not stopped:
            self.update()
        self._clear()
        output = text_of(self.stderr)
        # Snakemake logs RUN_INFO, its count of jobs, only if there are jobs to run.
        had_no_jobs = self.events == {LogEvent.WORKFLOW_STARTED}
        if stopped:
            print("Stopped. Start again to go on: finished epochs are kept.", file=sys.stderr)
        elif self.overview and status == 0 and (self.progress or had_no_jobs):
            if had_no_jobs:
                print(*self.overview.opening, "Nothing to be done.", sep="\n")
            # If the user asked for another file only, there may be no current report to name.
            for line in output.splitlines():
                if line.startswith("Report: "):
                    findings = self.overview.directory / self.overview.study / "findings.txt"
                    print(f"\n{text_of(findings)}\n{line}")
        elif self.causes:
            print(
                "The study is unfinished. `macso plan` lists the failed runs, `macso report` "
                "reports the others, and starting again goes on. What failed:",
                *(f"  {cause}" for cause in self.causes),
                sep="\n",
                file=sys.stderr,
            )
        elif self.progress:
            print("Error: Snakemake stopped. Its last lines:", file=sys.stderr)
            print(*output.splitlines()[-LAST_LINES:], sep="\n", file=sys.stderr)
        elif status and (cause := last_error(self.stderr)):
            print(f"Error: {cause}", file=sys.stderr)
        else:  # The user asked Snakemake for something else, such as a dry run or its graph.
            print(output, end="", file=sys.stderr, flush=True)
            print(text_of(self.stdout), end="")
