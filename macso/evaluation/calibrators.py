"""Every post-hoc calibrator. A line here puts one in the config, the tables and `macso score`."""

from typing import NamedTuple

RAW = "none"  # stands for the predictions as trained, wherever a calibrator is named


class Calibrator(NamedTuple):
    """``target`` names a dataclass of fitted parameters, with `fit` and `predict_proba`."""

    target: str
    title: str


CALIBRATORS = {
    "temperature": Calibrator("macso.posthoc.temperature:TemperatureScaling", "temperature"),
    "dirichlet": Calibrator("macso.posthoc.dirichlet:DirichletCalibration", "Dirichlet"),
}


def with_calibrator(title: str, calibrator: str) -> str:
    """Such as "nll + temperature"."""
    return title if calibrator == RAW else f"{title} + {CALIBRATORS[calibrator].title}"
