"""One job. The rules start this file by its path, so it belongs to the macso that planned it."""

import gc
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

# Putting the folder above on the path would do, but that may be a whole site-packages, which would
# hide the libraries of the job's own conda environment.
if "macso" not in sys.modules:
    spec = spec_from_file_location("macso", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules["macso"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["macso"])

from macso.launch import warm


def job() -> None:
    from macso.stages.runner import do_job

    do_job()


# Collecting garbage while torch loads, and again at exit, would add seconds to every job.
gc.set_threshold(100_000)
try:
    if sys.argv[1] == warm.SERVE:
        warm.serve(int(sys.argv[2]), job)
    else:
        warm.hand_over()
        job()
except KeyboardInterrupt:
    sys.exit(130)
gc.freeze()
