"""Post-hoc calibrators, which are fitted on a trained network's validation logits.

Each has `fit`, `predict_proba`, `transform`, `save` and `load`. They accept arrays, lists and
tensors, and do not need torch.
"""

from macso.posthoc.biased import BiasCorrectedTemperatureScaling
from macso.posthoc.dirichlet import DirichletCalibration
from macso.posthoc.structured import StructuredMatrixScaling, StructuredVectorScaling
from macso.posthoc.temperature import TemperatureScaling

__all__ = [
    "BiasCorrectedTemperatureScaling",
    "DirichletCalibration",
    "StructuredMatrixScaling",
    "StructuredVectorScaling",
    "TemperatureScaling",
]
