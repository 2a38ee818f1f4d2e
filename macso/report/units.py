"""How splits and calibrators are named in the report."""

from macso.evaluation.calibrators import CALIBRATORS, RAW, with_calibrator
from macso.evaluation.metrics import METRICS

UNITS = {name: metric.unit for name, metric in METRICS.items()}
AFTER = {name: with_calibrator("", name) for name in (RAW, *CALIBRATORS)}
SPLITS = {"val": "validation set", "test": "test set", "shift": "shifted test sets"}
