"""Calibrators fitted on saved validation logits."""

from macso.posthoc.dirichlet import DirichletCalibration
from macso.posthoc.structured import StructuredMatrixScaling, StructuredVectorScaling
from macso.posthoc.temperature import TemperatureScaling

__all__ = [
    "DirichletCalibration",
    "StructuredMatrixScaling",
    "StructuredVectorScaling",
    "TemperatureScaling",
]
