"""Runs one job, given the command line that its rule has written."""

import argparse
import sys
import traceback
from pathlib import Path
from pkgutil import resolve_name

from pydantic import validate_call

from macso.system.allocator import keep_freed_memory
from macso.system.errors import UserError, cause_of
from macso.system.files import read_json


def do_job(command: list[str] | None = None) -> None:
    """Whatever goes wrong, the job's last words start with "Error:"."""
    parser = argparse.ArgumentParser(prog="python -m macso.stages")
    parser.add_argument("handout", type=Path)
    parser.add_argument("rule")
    parser.add_argument("name")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", help="where this job's output is being kept")
    parser.add_argument("--scheduled", action="store_true", help="a scheduler has chosen the GPU")
    given = parser.parse_args(command)
    keep_freed_memory()
    try:
        if not (handout := read_json(given.handout)):
            raise UserError(f"{given.handout} is gone; start the study again")
        job = handout["jobs"][given.rule][given.name]
        if machine := job["arguments"].get("machine"):
            machine.update(threads=given.threads, log=given.log, scheduled=given.scheduled)
        validate_call(resolve_name(f"macso.stages.{job['function']}"))(**job["arguments"])
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        sys.stdout.flush()
        sys.exit(f"Error: {cause_of(error)}")
