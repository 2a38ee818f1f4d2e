"""An exported model as one ONNX graph: its encoder, preprocessing, networks and calibrator."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from macso.data.prepared import TEXTS
from macso.deploy.model import Model
from macso.errors import UserError

NAMES = {"images": "images", "tables": "rows", "feature vectors": "features", "texts": "tokens"}


class Calibrated(nn.Module):
    """Every built-in calibrator is some of these steps: a temperature, smoothing, a linear map."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        fitted: dict[str, Any] = model.manifest.fitted or {}
        if unknown := set(fitted) - {"temperature", "rows", "weights", "bias", "penalties"}:
            raise UserError(f"ONNX has no step for {model.manifest.calibrator}'s {min(unknown)}")
        self.encoder, self.network = model.encoder, model.network
        self.temperature, self.rows = fitted.get("temperature", 1), fitted.get("rows", 0)
        self.weights = nn.Buffer(torch.tensor(fitted.get("weights", [1.0])))
        self.bias = nn.Buffer(torch.tensor(fitted.get("bias", [0.0])))

    def forward(self, *inputs: Tensor) -> Tensor:
        logits = self.network(self.encoder(*inputs) if self.encoder else inputs[0]).float()
        x = (logits / self.temperature).log_softmax(1)
        if self.rows:
            x = ((self.rows * x.exp() + 1 / x.shape[1]) / (self.rows + 1)).log()
        x = x @ self.weights.T if self.weights.ndim == 2 else x * self.weights
        return (x + self.bias).softmax(1)


def _examples(model: Model) -> dict[str, Tensor]:
    like = model.like
    if like.dtype == TEXTS:
        ones = torch.ones(3, 8, dtype=torch.long)
        return {"input_ids": ones, "attention_mask": ones.tril(5)}
    shape = getattr(model.encoder, "shape", like.shape)
    return {NAMES[like.kind]: torch.zeros(3, *shape, dtype=getattr(torch, like.dtype))}


def write_onnx(model: Model, path: Path) -> None:
    examples, free = _examples(model), torch.export.Dim.DYNAMIC
    axes = {0: free, 1: free} if model.like.dtype == TEXTS else {0: free}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                Calibrated(model).eval(),
                tuple(examples.values()),
                path,
                input_names=list(examples),
                output_names=["probabilities"],
                dynamic_shapes=(tuple(axes for _ in examples),),
                external_data=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(f"torch cannot turn this network into ONNX: {cause}") from None
