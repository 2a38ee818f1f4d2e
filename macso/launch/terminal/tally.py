"""How many runs are done, and how long the rest will take."""

import re
import time
from contextlib import suppress
from pathlib import Path

from macso.launch.watch import Awaited, Watch
from macso.runs import store
from macso.system.phrases import in_time

BAR, BAR_SECONDS = re.compile(r"((?:downloading|decoding|encoding)[^:\n]*): +(\d+(?:%| files))"), 30


class Tally:
    def __init__(self, watch: Watch) -> None:
        self.watch, self.left = watch, list(watch.runs)
        self.failed = 0
        self._work_left = self._look()
        # When training was first seen to go on, and the work left then: downloads come before it.
        self._first: tuple[float, float] | None = None

    def _folders(self, run: Awaited) -> list[Path] | None:
        """The run's folder; none if no setting could win; None if that is not yet decided."""
        from macso.study.selection import Selection
        from macso.system import typed_json

        if run.folder:
            return [self.watch.directory / run.folder]
        try:
            winners = typed_json.load(self.watch.directory / run.selection, Selection).runs
        except FileNotFoundError:
            return None
        return [self.watch.directory / one.folder for one in winners if one.place == run.place]

    def _look(self) -> float:
        """Updates the counts, and returns the work that is left."""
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
        try:
            return (folder / store.FAILURE).stat().st_mtime >= self.watch.since
        except FileNotFoundError:
            return False

    def _preparation(self) -> str:
        """The last state of the newest progress bar of a download, decoding or encoding."""
        folder = self.watch.directory / self.watch.study / "logs"
        logs = [log for rule in ("fetch", "prepare", "encode") for log in folder.glob(f"{rule}/*")]
        with suppress(ValueError, FileNotFoundError):  # Snakemake replaces logs
            newest = max(logs, key=lambda log: log.stat().st_mtime)
            if time.time() - newest.stat().st_mtime < BAR_SECONDS:
                bars = BAR.findall(newest.read_text(errors="replace")[-1000:])
                return ", ".join(bars[-1]) if bars else ""
        return ""

    def line(self) -> str:
        work, now, total = self._look(), time.monotonic(), len(self.watch.runs)
        if self._first is None and work < self._work_left:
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
        return (
            f"{done}; about {in_time(work * (now - began) / (work_then - work))} of training left"
        )
