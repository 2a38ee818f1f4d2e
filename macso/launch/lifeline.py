"""Stops the workflow if `macso run` is killed, so that no jobs go on unseen.

`macso run` holds the writing end of a pipe, and a thread in Snakemake's process waits on the
reading end. However `macso run` ends, the operating system closes its end, which wakes the thread.
"""

import os
import signal
import threading
import time

VARIABLE = "MACSO_LIFELINE"  # the file descriptor of the pipe's reading end
SECONDS_TO_STOP = 60  # for Snakemake to cancel a cluster's jobs


def watch() -> None:
    """Start the thread in Snakemake's process. Under plain `snakemake`, do nothing."""
    if number := os.environ.pop(VARIABLE, None):
        threading.Thread(target=_stop_when_closed, args=(int(number),), daemon=True).start()


def _stop_when_closed(pipe: int) -> None:
    """Stop the process group, which `macso run` made for Snakemake and its local jobs alone."""
    os.read(pipe, 1)
    os.killpg(os.getpgrp(), signal.SIGINT)
    time.sleep(SECONDS_TO_STOP)
    os.killpg(os.getpgrp(), signal.SIGKILL)
