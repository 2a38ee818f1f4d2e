"""The rule `tensorboard`, which exports the selected runs' learning curves."""

from pathlib import Path

from macso.report.curves import write_curves
from macso.summary.results import Results


def tensorboard(folder: Path) -> None:
    """Write the TensorBoard logs of the study whose aggregated scores are in ``folder``."""
    write_curves(Results(folder))
