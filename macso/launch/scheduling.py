"""Keeps Snakemake's scheduler idle while jobs run.

In version 9.27, each pass of the scheduler sets a timer for another pass, and each job that ends
starts one more such chain. After some hundred jobs, the passes take a whole core.
"""

import threading
from typing import Any

from snakemake.scheduling.job_scheduler import JobScheduler


def _look_again(scheduler: Any, delay: float) -> None:
    def wake() -> None:
        scheduler.timer_set = False  # first, so that the pass can set the next one
        scheduler._open_jobs.release()

    if not getattr(scheduler, "timer_set", False):
        scheduler.timer_set = True
        timer = threading.Timer(delay, wake)
        timer.daemon = True
        timer.start()


def install() -> None:
    JobScheduler._schedule_reevalutation = _look_again
