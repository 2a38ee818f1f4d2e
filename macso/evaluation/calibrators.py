"""The registry of calibrators. An entry adds a calibrator to the config, tables and commands."""

from typing import NamedTuple

RAW = "none"  # stands for the predictions as trained, wherever a calibrator is named
SCALED = "temperature"  # the calibrator of the fair baseline, and of `scaled-nll`
WITH_BIAS = "bcts"  # mends a wrong base rate, so it is a candidate wherever one is chosen
MOST_FOR_A_MATRIX = 300  # classes


class Calibrator(NamedTuple):
    """An entry of the registry. ``target`` names a class with `fit` and `predict_proba`.

    A built-in calibrator is a dataclass of its fitted parameters, so that they can be stored.
    """

    target: str
    title: str


CALIBRATORS = {
    "temperature": Calibrator("macso.posthoc.temperature:TemperatureScaling", "temperature"),
    "sms": Calibrator("macso.posthoc.structured:StructuredMatrixScaling", "SMS"),
    "svs": Calibrator("macso.posthoc.structured:StructuredVectorScaling", "SVS"),
    "dirichlet": Calibrator("macso.posthoc.dirichlet:DirichletCalibration", "Dirichlet"),
    "bcts": Calibrator("macso.posthoc.biased:BiasCorrectedTemperatureScaling", "BCTS"),
}


def calibrator_named(name: str) -> Calibrator:
    """Return the entry of a built-in calibrator, or make one for a user's `module:Class`."""
    return CALIBRATORS.get(name) or Calibrator(name, name.rpartition(":")[2])


def usual_calibrators(classes: int) -> tuple[str, ...]:
    """Return the default calibrators. With very many classes, a vector replaces the matrix."""
    return "temperature", "sms" if classes <= MOST_FOR_A_MATRIX else "svs"


def with_calibrator(title: str, calibrator: str) -> str:
    """Return a title such as "nll + temperature"."""
    return title if calibrator == RAW else f"{title} + {calibrator_named(calibrator).title}"
