"""The progress line of `macso run`: how many runs are done, and how long the rest will take.

A job may train many runs, so the counts come from the runs' folders and not from Snakemake.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

from macso.launch.messages import Overview, PendingRun
from macso.runs import store
from macso.system.phrases import in_time

# Matches one of macso's progress bars in a job's log, such as "downloading cifar10:  40%".
BAR = re.compile(r"((?:downloading|decoding|encoding)[^:\n]*): +(\d+(?:%| files))")
BAR_SECONDS = 30  # A bar that is older than this is not shown.


class ProgressLine:
    """Follows the runs that were unfinished when the workflow started."""

    def __init__(self, overview: Overview) -> None:
        self.overview, self.left, self.failed = overview, list(overview.runs), 0
        self._work_at_start = self._count()
        # The time when training was first seen to advance, and the work that was left then. The
        # speed is measured from there, so that downloads do not count.
        self._first: tuple[float, float] | None = None

    def _folders(self, run: PendingRun) -> list[Path] | None:
        """Return the run's folder in a list, or None while the search that decides it goes on.

        The list is empty if no candidate could win the search.
        """
        from macso.study.selection import Selection
        from macso.system import typed_json

        if run.folder:
            return [self.overview.directory / run.folder]
        try:
            winners = typed_json.load(self.overview.directory / run.selection, Selection).runs
        except FileNotFoundError:
            return None
        return [self.overview.directory / won.folder for won in winners if won.place == run.place]

    def _count(self) -> float:
        """Update the unfinished and failed runs, and return the rough seconds of work left."""
        left, work, self.failed = [], 0.0, 0
        for run in self.left:
            folders = self._folders(run)
            if folders is not None and all(map(store.finished, folders)):
                continue
            left.append(run)
            if folders and self._has_failed(folders[0]):
                self.failed += 1
            else:
                epochs = store.epochs_done(folders[0]) if folders else 0
                work += run.work * (1 - epochs / run.epochs)
        self.left = left
        return work

    def _has_failed(self, folder: Path) -> bool:
        """Return whether a run has failed since this workflow started."""
        try:
            return (folder / store.FAILURE).stat().st_mtime >= self.overview.since
        except FileNotFoundError:
            return False

    def _preparation(self) -> str:
        """Return the state of the newest progress bar of a download, decoding or encoding."""
        folder = self.overview.directory / self.overview.study / "logs"
        logs = [log for rule in ("fetch", "prepare", "encode") for log in folder.glob(f"{rule}/*")]
        with suppress(ValueError, FileNotFoundError):  # There is no log, or Snakemake replaced it.
            newest = max(logs, key=lambda log: log.stat().st_mtime)
            if time.time() - newest.stat().st_mtime < BAR_SECONDS:
                bars = BAR.findall(newest.read_text(errors="replace")[-1000:])
                return ", ".join(bars[-1]) if bars else ""
        return ""

    def text(self) -> str:
        """Return the current line, such as "3 of 8 runs done; about 1 hour of training left"."""
        work, now, total = self._count(), time.monotonic(), len(self.overview.runs)
        if self._first is None and work < self._work_at_start:
            self._first = now, work
        if not total:
            return "Scoring and reporting"
        done = f"{total - len(self.left):,} of {total:,} runs done"
        if self.failed:
            done += f", {self.failed:,} failed"
        if not self.left:
            return f"{done}; scoring and reporting"
        if self._first is None:
            return f"{done}; {self._preparation() or 'getting ready'}"
        began, work_then = self._first
        if work == 0 or work >= work_then:
            return done
        seconds = work * (now - began) / (work_then - work)
        return f"{done}; about {in_time(seconds)} of training left"
