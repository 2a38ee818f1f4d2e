"""The entry point of every job, and of the fork server.

The rules start this file by its path. So a job uses the copy of macso that planned it, whichever
copy is installed.
"""

import gc
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

# Import macso from its files. Its parent folder is not put on `sys.path`, since that may be a whole
# site-packages, which would hide the libraries of the job's own conda environment.
if "macso" not in sys.modules:
    spec = spec_from_file_location("macso", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["macso"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["macso"])

from macso.launch import fork_server


def job() -> None:
    """Run the job. The import is here, so that a client of the fork server starts quickly."""
    from macso.stages.runner import do_job

    do_job()


# Collecting garbage while torch loads, and again at exit, would add seconds to every job.
gc.set_threshold(100_000)
try:
    if sys.argv[1] == fork_server.SERVE:
        fork_server.serve(int(sys.argv[2]), sys.argv[3:], job)
    else:
        fork_server.hand_over()
        job()
except KeyboardInterrupt:
    sys.exit(130)
gc.freeze()
