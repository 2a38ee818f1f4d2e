import argparse
import gc
import sys
from pathlib import Path

from macso.errors import explained
from macso.jobs.launch import replan
from macso.jobs.stages import Stages

parser = argparse.ArgumentParser(prog="python -m macso.jobs")
parser.add_argument("snapshot", type=Path)
parser.add_argument("stage")
parser.add_argument("name")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--log", type=Path, help="where this job's output is being kept")
parser.add_argument("--scheduled", action="store_true", help="a scheduler has chosen the GPU")
given = parser.parse_args()

# Collecting garbage while torch loads, and again at exit, would add seconds to every job.
gc.set_threshold(100_000)
with explained():
    plan = replan(given.snapshot)
    sys.path[:0] = map(str, plan.config.folders)
    getattr(Stages(plan, given.threads, given.log, given.scheduled), given.stage)(given.name)
gc.freeze()
