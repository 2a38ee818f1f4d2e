"""Tells what Snakemake is doing in a few lines, from its captured output and the study's files."""

import re
import shutil
import sys
import time
from pathlib import Path

from macso.launch.terminal.tally import Tally
from macso.launch.watch import NOTE, Watch
from macso.system.errors import last_error

SECONDS_BETWEEN_LINES = 20  # at first, when not on a terminal; later a tenth of the time so far
MOST_ERRORS, LAST_LINES = 10, 15
FAILED_JOB = re.compile(r"^\s+log: (.+?\.log)\b.*\(check log file", re.MULTILINE)
NOTES = re.compile(f"^{NOTE}.*", re.MULTILINE)


class Account:
    def __init__(self, folder: Path) -> None:
        self.stdout, self.stderr = folder / "stdout", folder / "stderr"
        self.watch_file = folder / "watch.json"
        self.watch: Watch | None = None
        self.tally: Tally | None = None  # once a job has started: a dry run starts none
        self.on_terminal = sys.stdout.isatty()
        self.began = self.last_line = time.monotonic()
        self.read_to = 0
        self.causes: list[str] = []

    def update(self) -> None:
        if self.watch is None and self.watch_file.exists():
            from macso.system import typed_json

            self.watch = typed_json.load(self.watch_file, Watch)
        if self.watch is None:
            return
        if self.tally is None and self._a_job_has_started(self.watch):
            print(*self.watch.opening, sep="\n", flush=True)
            self.tally = Tally(self.watch)
        if self.tally:
            self._tell_events(self.watch)
            self._tell_progress(self.tally.line())

    def _a_job_has_started(self, watch: Watch) -> bool:
        folders = (watch.directory / watch.study).glob("logs/*")
        return any(folder.stat().st_mtime >= watch.since for folder in folders)

    def _tell_progress(self, line: str) -> None:
        now = time.monotonic()
        if self.on_terminal:
            self._clear()
            print(line[: shutil.get_terminal_size().columns - 1], end="", flush=True)
        elif now - self.last_line > max(SECONDS_BETWEEN_LINES, (now - self.began) / 10):
            self.last_line = now
            print(line, flush=True)

    def _clear(self) -> None:
        if self.on_terminal:
            print("\r\033[K", end="", flush=True)

    def _tell_events(self, watch: Watch) -> None:
        with self.stderr.open("rb") as stream:
            stream.seek(self.read_to)
            lines = stream.read().rpartition(b"\n")[0]
        self.read_to += len(lines)
        text = lines.decode(errors="replace")
        for note in (note for note in NOTES.findall(text) if note not in watch.opening):
            self._clear()
            print(note, flush=True)
        for name in FAILED_JOB.findall(text):
            log = watch.directory / name
            cause = last_error(log) or "a job was killed, or ended without saying why."
            if cause not in self.causes and len(self.causes) < MOST_ERRORS:
                self.causes.append(cause)
                self._clear()
                print(f"Error: {cause}\n  Log: {log}", file=sys.stderr, flush=True)

    def close(self, status: int, stopped: bool) -> None:
        if not stopped:
            self.update()
        self._clear()
        output = _text(self.stderr)
        if stopped:
            print("Stopped. Start again to go on: finished epochs are kept.", file=sys.stderr)
        elif self.watch and status == 0 and (self.tally or "Nothing to be done" in output):
            self._tell_findings(self.watch)
        elif self.causes:
            print(
                "The study is unfinished. `macso plan` lists the failed runs, `macso report` "
                "reports the others, and starting again goes on. What failed:",
                *(f"  {cause}" for cause in self.causes),
                sep="\n",
                file=sys.stderr,
            )
        elif self.tally:
            print("Error: Snakemake stopped. Its last lines:", file=sys.stderr)
            print(*output.splitlines()[-LAST_LINES:], sep="\n", file=sys.stderr)
        elif status and (cause := last_error(self.stderr)):
            print(f"Error: {cause}", file=sys.stderr)
        else:  # the user asked Snakemake for something else, such as a dry run or its graph
            print(output, end="", file=sys.stderr, flush=True)
            print(_text(self.stdout), end="")

    def _tell_findings(self, watch: Watch) -> None:
        if self.tally is None:
            print(*watch.opening, "Nothing to be done.", sep="\n")
        # Where only some other file was asked for, the report may be missing or of another config.
        for line in _text(self.stderr).splitlines():
            if line.startswith("Report: "):
                print(f"\n{_text(watch.directory / watch.study / 'findings.txt')}\n{line}")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
