"""An exported model as one ONNX graph: its encoder, preprocessing, networks and calibrator."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from macso.data.encoders.images import ImageEncoder, framing_steps
from macso.data.prepared import InputKind
from macso.data.readers.newsgroups import WORD
from macso.deploy.manifest import ENCODER
from macso.deploy.model import Model
from macso.system.errors import UserError, first_sentence

OPSET = 20
NAMES = {
    InputKind.IMAGES: "images",
    InputKind.TABLES: "rows",
    InputKind.FEATURES: "features",
    InputKind.TOKENS: "tokens",
}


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
    if like.kind is InputKind.TEXTS:
        ones = torch.ones(3, 8, dtype=torch.long)
        return {"input_ids": ones, "attention_mask": ones.tril(5)}
    shape = getattr(model.encoder, "shape", like.shape)
    return {NAMES[like.kind]: torch.zeros(3, *shape, dtype=getattr(torch, like.dtype))}


def write_onnx(model: Model, path: Path) -> None:
    examples, free = _examples(model), torch.export.Dim.DYNAMIC
    axes = {0: free, 1: free} if model.like.kind is InputKind.TEXTS else {0: free}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                Calibrated(model).eval(),
                tuple(examples.values()),
                opset_version=OPSET,
                input_names=list(examples),
                output_names=["probabilities"],
                dynamic_shapes=(tuple(axes for _ in examples),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = first_sentence(error.__cause__ or error)
        raise UserError(f"torch cannot turn this network into ONNX: {cause}") from None
    # torch notes where each node came from, by paths on this machine.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(path, external_data=False)


def describe_onnx(model: Model) -> dict[str, Any]:
    """Return the graph's inputs, and the steps that lead from raw data to them, in order."""
    is_text = model.like.kind is InputKind.TEXTS
    inputs = [
        {
            "name": name,
            "dtype": str(example.dtype).removeprefix("torch."),
            "shape": ["batch", *(["tokens"] if is_text else example.shape[1:])],
        }
        for name, example in _examples(model).items()
    ]
    return {"opset": OPSET, "inputs": inputs, "steps": _steps(model)}


def _steps(model: Model) -> list[dict[str, Any]]:
    like, text = model.like, model.manifest.text_settings
    if text:
        tokenizer = {"step": "tokenize", "file": f"{ENCODER}/tokenizer.json"}
        prompt = [{"step": "prepend", "text": text.prompt}] if text.prompt else []
        return [*prompt, tokenizer | {"max_tokens": text.max_tokens}]
    if like.kind.is_text:
        return [{"step": "look_up_words", "file": "vocabulary.json", "word": WORD.pattern}]
    if like.table:
        return [{"step": "arrange_columns", "names": like.table.input_names}]
    if like.kind is not InputKind.IMAGES:
        return []
    steps: list[dict[str, Any]] = [{"step": "turn_upright"}]
    if like.levels:
        steps.append({"step": "scale_to_8_bits", "black": like.levels[0], "white": like.levels[1]})
    steps.append({"step": "put_on_white"})
    if not like.framed_for:
        height, width, channels = like.shape
        steps.append({"step": "convert", "mode": "L" if channels == 1 else "RGB"})
        steps.append(
            {"step": "resize", "interpolation": "bilinear", "height": height, "width": width}
        )
    if isinstance(model.encoder, ImageEncoder):
        steps += [{"step": "convert", "mode": "RGB"}, *framing_steps(model.encoder.name)]
    return steps
