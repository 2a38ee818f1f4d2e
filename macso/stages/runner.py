"""Runs one job: parses its command line, reads its arguments, and calls its rule's function."""

import argparse
import sys
import traceback
from pathlib import Path
from pkgutil import resolve_name

from pydantic import validate_call

from macso.launch.job_specs import read_job
from macso.system.allocator import keep_freed_memory
from macso.system.errors import UserError, cause_of

# The rules that have no file of their own in this folder, and the file that each is in.
SHARED_FILES = {"weights": "fetch", "encoder": "fetch", "train_winner": "train"}


def do_job(command: list[str] | None = None) -> None:
    """Run the job that the command line names. On any failure, exit with an "Error:" message."""
    parser = argparse.ArgumentParser(prog="python -m macso.stages")
    parser.add_argument("job_specs", type=Path)
    parser.add_argument("rule")
    parser.add_argument("name")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", help="where this job's output is being kept")
    parser.add_argument("--scheduled", action="store_true", help="a scheduler has chosen the GPU")
    given = parser.parse_args(command)
    keep_freed_memory()
    try:
        arguments = read_job(given.job_specs, given.rule, given.name).arguments
        if machine := arguments.get("machine"):
            machine.update(threads=given.threads, log=given.log, scheduled=given.scheduled)
        file = SHARED_FILES.get(given.rule, given.rule)
        # The arguments are plain JSON. pydantic turns them into the types that the function names.
        validate_call(resolve_name(f"macso.stages.{file}:{given.rule}"))(**arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not isinstance(error, UserError | OSError):
            traceback.print_exc()
        sys.stdout.flush()
        sys.exit(f"Error: {cause_of(error)}")
