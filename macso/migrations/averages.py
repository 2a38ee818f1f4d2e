"""Finds the runs whose weights release 0.2.0 averaged wrongly.

That release updated the average of a tensor once for each of the tensor's names. So the fault
affects only a network that uses one layer under two names, which only its stored weights reveal.
"""

from dataclasses import replace

import numpy as np
from safetensors import SafetensorError, safe_open

from macso.runs import store
from macso.runs.run import Run


def renamed_if_wrong(run: Run) -> Run:
    """Return the run under a new name if a wrongly averaged run is stored under its usual name."""
    if not run.spec.average:
        return run
    record = store.finished(run.folder)
    if not (record and record.versions["macso"] == "0.2.0" and _shares_a_tensor(run)):
        return run
    # This text is hashed into the new name, so it must never be reworded.
    code = replace(run.code, correction="shared layers are averaged once")
    return replace(run, code=code, code_name=code.name())


def _shares_a_tensor(run: Run) -> bool:
    """Return whether two of a run's stored tensors are equal, not counting constant tensors."""
    try:
        with safe_open(run.folder / store.WEIGHTS, "numpy") as weights:
            tensors = [weights.get_tensor(name) for name in weights.keys()]  # noqa: SIM118
    except (FileNotFoundError, SafetensorError, TypeError):
        # Without the weights there is no way to tell, so a user's network is trained again.
        return not run.spec.model.built_in
    trained = [x.tobytes() for x in tensors if x.dtype.kind == "f" and x.size and np.ptp(x) > 0]
    return len(set(trained)) < len(trained)
