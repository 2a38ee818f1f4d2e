"""Stops the workflow if `macso run` is killed, since nobody would see what it goes on to do.

`macso run` holds one end of a pipe, and Snakemake's process waits on the other. However the first
process ends, the system closes its end.
"""

import os
import signal
import threading
import time

VARIABLE = "MACSO_LIFELINE"  # the number of the pipe's reading end
SECONDS_TO_STOP = 60  # for Snakemake to cancel a cluster's jobs


def watch() -> None:
    """Call this in Snakemake's process, which `macso run` has made the leader of its own group."""
    if number := os.environ.pop(VARIABLE, None):
        threading.Thread(target=_stop_when_closed, args=(int(number),), daemon=True).start()


def _stop_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    os.killpg(os.getpgrp(), signal.SIGINT)
    time.sleep(SECONDS_TO_STOP)
    os.killpg(os.getpgrp(), signal.SIGKILL)
