"""What docs/results.md cites of a study."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from macso.evaluation.calibrators import RAW, SCALED
from macso.evaluation.metrics import BUILT_IN_METRICS, Unit

HERE = Path(__file__).parent
BASELINE = "nll"
KEY = ["method", "calibrator", "baseline", "baseline_calibrator", "split", "metric"]


class Column(NamedTuple):
    """Of a leaderboard: a score, and the baseline's calibrator that it is judged against."""

    heading: str
    metric: str
    split: str = "test"
    calibrator: str = SCALED
    against: str = SCALED

    @property
    def unit(self) -> Unit:
        return BUILT_IN_METRICS[self.metric].unit._replace(name=self.heading)

    def key(self, method: str) -> tuple[str, ...]:
        return method, self.calibrator, BASELINE, self.against, self.split, self.metric


COLUMNS = (
    Column("Accuracy", "accuracy", calibrator=RAW, against=RAW),  # which no temperature changes
    Column("ECE, unscaled", "ece", calibrator=RAW),
    Column("ECE", "ece"),
    Column("Brier", "brier"),
    Column("NLL", "nll"),
    Column("AURC", "aurc"),
    Column("Shifted ECE", "ece", "shift"),
    Column("Shifted Brier", "brier", "shift"),
    Column("OOD AUROC", "ood_auroc", "ood"),
)


def claims() -> pd.DataFrame:
    return pd.read_csv(HERE / "claims.csv")
