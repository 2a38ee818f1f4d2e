"""Writes model.onnx, one graph with a model's encoder, preprocessing, networks and calibrator."""

import logging
import warnings
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from macso.data.encoders.images import ImageEncoder, framing_steps
from macso.data.prepared import InputKind
from macso.data.readers.newsgroups import WORD
from macso.data.tables.date_parts import formula_of
from macso.data.tables.schema import Schema
from macso.deploy.manifest import ENCODER, Manifest, OnnxInput, OnnxInterface, Step
from macso.deploy.model import Model
from macso.evaluation.calibrators import CALIBRATORS, RAW
from macso.posthoc.affine import AffineCalibrator, AffineMap
from macso.system.errors import UserError, first_sentence

OPSET = 20
INPUT_NAMES = {
    InputKind.IMAGES: "images",
    InputKind.TABLES: "rows",
    InputKind.FEATURES: "features",
    InputKind.TOKENS: "tokens",
}


class CalibratedModel(nn.Module):
    """The module that is exported. It maps prepared inputs to calibrated probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.encoder, self.network = model.encoder, model.network
        self.calibration = _calibration(model.manifest)

    def forward(self, *inputs: Tensor) -> Tensor:
        logits = self.network(self.encoder(*inputs) if self.encoder else inputs[0]).float()
        z = logits - logits.amax(1, keepdim=True)
        return self.calibration.apply(z, torch).softmax(1)


def _calibration(manifest: Manifest) -> Any:
    """Return the `AffineMap` of the model's calibrator."""
    if manifest.calibrator == RAW:
        return AffineMap(lambda z, _: z)
    calibrator = resolve_name(CALIBRATORS[manifest.calibrator].target)(**manifest.fitted or {})
    if not isinstance(calibrator, AffineCalibrator):
        raise UserError(f"ONNX cannot hold {manifest.calibrator}; choose another --calibrator")
    return calibrator.affine_map()


def _examples(model: Model) -> dict[str, Tensor]:
    """Return an example of each of the graph's inputs, by name, for torch to trace."""
    like = model.like
    if like.kind is InputKind.TEXTS:
        ones = torch.ones(3, 8, dtype=torch.long)
        return {"input_ids": ones, "attention_mask": ones.tril(5)}
    shape = getattr(model.encoder, "shape", like.shape)
    return {INPUT_NAMES[like.kind]: torch.zeros(3, *shape, dtype=getattr(torch, like.dtype))}


def write_onnx(model: Model, path: Path) -> None:
    """Write the graph. It takes batches of any size, and texts with any number of tokens."""
    examples, free = _examples(model), torch.export.Dim.DYNAMIC
    axes = {0: free, 1: free} if model.like.kind is InputKind.TEXTS else {0: free}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                CalibratedModel(model).eval(),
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
    # torch records the source file of each node, which would reveal the user's paths.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(path, external_data=False)


def describe_onnx(model: Model) -> OnnxInterface:
    """Return the graph's inputs, and the steps that turn raw data into them."""
    inputs = []
    for name, example in _examples(model).items():
        shape = ["tokens"] if model.like.kind is InputKind.TEXTS else example.shape[1:]
        inputs.append(OnnxInput(name, str(example.dtype).removeprefix("torch."), ["batch", *shape]))
    return OnnxInterface(OPSET, inputs, _steps(model))


def _arrange_columns(schema: Schema) -> Step:
    """Return the step that arranges a table's columns, with a formula for each part of a date."""
    step: Step = {"step": "arrange_columns", "names": [c.stored_name for c in schema.columns]}
    dates = {
        c.stored_name: {"column": c.name, "formula": formula_of(c)}
        for c in schema.columns
        if c.part
    }
    return step | {"dates": dates} if dates else step


def _steps(model: Model) -> list[Step]:
    """Return what a user must do to raw data before the graph can take it, in order."""
    like, text = model.like, model.manifest.text
    if text:
        tokenizer = {"step": "tokenize", "file": f"{ENCODER}/tokenizer.json"}
        prompt = [{"step": "prepend", "text": text.prompt}] if text.prompt else []
        return [*prompt, tokenizer | {"max_tokens": text.max_tokens}]
    if like.kind.is_text:
        return [{"step": "look_up_words", "file": "vocabulary.json", "word": WORD.pattern}]
    if like.table:
        return [_arrange_columns(like.table)]
    if like.kind is not InputKind.IMAGES:
        return []
    steps: list[Step] = [{"step": "turn_upright"}]
    if like.levels:
        steps.append({"step": "scale_to_8_bits", "black": like.levels[0], "white": like.levels[1]})
    steps.append({"step": "put_on_white"})
    if not like.framed_for:
        height, width, channels = like.shape
        steps.append({"step": "convert", "mode": "L" if channels == 1 else "RGB"})
        size = {"height": height, "width": width}
        steps.append({"step": "resize", "interpolation": "bilinear", **size})
    if isinstance(model.encoder, ImageEncoder):
        steps += [{"step": "convert", "mode": "RGB"}, *framing_steps(model.encoder.name)]
    return steps
