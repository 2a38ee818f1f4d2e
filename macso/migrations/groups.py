"""Adds the group of each test row, such as its patient, to the runs of release 0.2.0.

The bootstrap resamples whole groups. Later releases store the groups with a run's predictions.
"""

from pathlib import Path

import numpy as np

from macso.data.prepare import prepare
from macso.data.source import Source
from macso.data.splits import fixed_split
from macso.evaluation import stored
from macso.runs import store
from macso.system.files import write_arrays


def add_groups(folder: Path, source: Source) -> bool:
    """Store the groups beside a run of a grouped table. Return False if they cannot be known."""
    arrays = stored.arrays(folder)
    if "test_groups" in arrays:
        return True
    if not source.raw.is_available:
        return False
    test = fixed_split(prepare(source.raw))[1]
    # Under `reuse`, the run may have been trained when the table was read differently.
    if test.groups is None or not np.array_equal(test.labels, arrays["test_labels"]):
        return False
    write_arrays(folder / store.GROUPS, test_groups=test.groups)
    return True
